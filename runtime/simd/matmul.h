#pragma once

#include <cstdint>

namespace shardc::runtime::simd {

/// Row-major as stored; `stride` is the length of a stored row.
struct Matrix {
  const float *data = nullptr;
  int64_t stride = 0;
  bool transposed = false;

  /// The part from this row and column of the matrix as it is used.
  Matrix from(int64_t row, int64_t column) const {
    const int64_t offset = transposed ? column * stride + row : row * stride + column;
    return {.data = data + offset, .stride = stride, .transposed = transposed};
  }
};

struct MatmulShape {
  int64_t rows = 0, columns = 0, depth = 0;
};

/// Where a matmul's result goes, and what is done to each sum on its way there, in this order.
struct MatmulTarget {
  float *data = nullptr;
  int64_t stride = 0;
  /// Added to each row, unless null.
  const float *bias = nullptr;
  bool hasRelu = false;
  /// Unless null, laid out as `data` is: an element is 0 unless its gate is above 0.
  const float *gates = nullptr;

  MatmulTarget from(int64_t row, int64_t column) const {
    const int64_t offset = row * stride + column;
    return {.data = data + offset,
            .stride = stride,
            .bias = bias != nullptr ? bias + column : nullptr,
            .hasRelu = hasRelu,
            .gates = gates != nullptr ? gates + offset : nullptr};
  }
};

/// out = a * b, on the calling thread. Unless `a` is transposed, the bits of a row of `out` do not
/// depend on which other rows are computed with it.
void multiply(const Matrix &a, const Matrix &b, const MatmulTarget &out, MatmulShape shape);

/// Highway's name for the instructions that matmuls run, such as "AVX2".
const char *instructionSet();

} // namespace shardc::runtime::simd
