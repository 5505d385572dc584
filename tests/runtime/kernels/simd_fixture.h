#pragma once

#include "tests/support/harness/model_builder.h"
#include "tests/support/testing.h"

#include <hwy/targets.h>

#include <limits>

namespace shardc::test {

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
inline constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

/// Runs on each instruction set that this processor has.
class Simd : public testing::TestWithParam<int64_t> {
protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }

  ModelBuilder source;
};

} // namespace shardc::test
