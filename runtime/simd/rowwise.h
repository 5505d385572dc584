#pragma once

#include <cstdint>

/// Loops that reduce each row of a matrix. A row's bits do not depend on the other rows.
namespace shardc::runtime::simd {

/// The ops of these names. `Max` and `CrossEntropy` give one number for each row.
enum class RowOp : uint8_t {
  Softmax,
  SoftmaxGrad,
  LogSoftmax,
  LogSoftmaxGrad,
  LayerNorm,
  LayerNormGrad,
  Max,
  CrossEntropy,
};

/// Contiguous matrices. `out` may be an operand of its own size.
struct RowOperands {
  /// Only for the gradient ops.
  const float *gradient = nullptr;
  const float *x = nullptr;
  /// Only for `CrossEntropy`: a valid column for each row.
  const int64_t *labels = nullptr;
  float *out = nullptr;
  int64_t rows = 0, width = 0, resultWidth = width;
  float epsilon = 0;
};

void mapRows(RowOp op, const RowOperands &operands);

} // namespace shardc::runtime::simd
