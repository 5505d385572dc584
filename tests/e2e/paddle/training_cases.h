#pragma once

#include "tests/support/testing.h"

namespace shardc::test {

/// A file of tests/fixtures/paddle_training.
inline std::string caseFile(const std::string &name) {
  return sourcePath("tests/fixtures/paddle_training/" + name);
}

inline std::string warningsOf(const std::function<void()> &action) {
  testing::internal::CaptureStderr();
  EXPECT_NO_THROW(action());
  return testing::internal::GetCapturedStderr();
}

} // namespace shardc::test
