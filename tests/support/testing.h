#pragma once

#include "ir/support/error.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <string_view>

namespace shardc::test {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

/// A folder that is removed with everything in it.
class TempDir {
public:
  TempDir();
  TempDir(const TempDir &) = delete;
  TempDir &operator=(const TempDir &) = delete;
  ~TempDir();

  const std::string &path() const { return path_; }
  std::string path(std::string_view name) const;
  /// Writes or replaces the file, and returns its path.
  std::string write(std::string_view name, std::string_view content) const;

private:
  std::string path_;
};

/// The absolute path of something in the source tree.
std::string sourcePath(std::string_view relative);
/// The absolute path of something under $SHARDC_TEST_DATA, which holds files that are not ours to
/// ship. Empty if it is absent; the test then says that it is skipped.
std::string externalPath(std::string_view relative);
std::string readText(const std::string &path);

/// The text of the Error that `action` throws. Fails the test if it throws none, or one with
/// another fault or without a fix.
std::string errorOf(const std::function<void()> &action, Fault fault = Fault::BadInput);

} // namespace shardc::test
