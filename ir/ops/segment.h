#pragma once

#include "ir/core/op_def.h"

#include <array>

namespace shardc::ir {

/// How the rows of one example's list become one row.
enum class Pooling : uint8_t {
  Sum,
  Mean,
  Sqrt, ///< The sum, divided by the root of the length.
  Max,  ///< Of each column. Its gradient goes to the first row that holds it.
  First,
  Last,
};
constexpr auto namesOf(Pooling) {
  return std::array{"sum", "mean", "sqrt", "max", "first", "last"};
}

/// The kind of a `pool_segments` or a `pool_segments_grad`.
Pooling poolingOf(const OpView &op);

} // namespace shardc::ir
