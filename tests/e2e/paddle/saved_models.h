#pragma once

#include "tests/support/testing.h"

#include <fmt/format.h>

#include <string>

/// Paddle's users' programs are not ours to ship, so a test of one has a twin on a file of ours.
namespace shardc::test {

inline std::string twinPath(const std::string &name) {
  return sourcePath("tests/fixtures/paddle/twins/" + name);
}

inline std::string publicPath(const std::string &name) {
  return externalPath("public/paddle/" + name);
}

/// A fixture whose tests need publicPath.
class PublicPaddle : public testing::Test {
protected:
  void SetUp() override {
    if (externalPath("public/paddle").empty())
      GTEST_SKIP() << "the public Paddle programs are not under $SHARDC_TEST_DATA";
  }
};

/// x0, x1 and so on, each between two `quote`s.
inline std::string numberedColumns(int count, const char *quote = "") {
  std::string text;
  for (int column = 0; column < count; ++column)
    text += fmt::format("{0}{1}x{2}{1}", column == 0 ? "" : ",", quote, column);
  return text;
}

} // namespace shardc::test
