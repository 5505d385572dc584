#pragma once

#include "ir/core/op_def.h"

#include <array>

namespace shardc::ir {

enum class Distribution : uint8_t {
  Uniform, ///< Floats from 0 up to 1.
  Normal,  ///< Floats with a mean of 0 and a variance of 1.
  Integer, ///< Integers from 0 up to the op's `count`.
};
constexpr auto namesOf(Distribution) { return std::array{"uniform", "normal", "integer"}; }

/// The kind of a `random` op.
Distribution distributionOf(const OpView &op);

} // namespace shardc::ir
