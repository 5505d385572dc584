#pragma once

#include <cstdint>

namespace shardc::runtime::simd {

/// Row-major as stored; `stride` is the length of a stored row.
struct Matrix {
  const float *data = nullptr;
  int64_t stride = 0;
  bool transposed = false;
  /// Null, or what `pack` made of this whole matrix, as a `b`.
  const float *packed = nullptr;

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
  /// Whether each sum starts from what `data` holds, and takes its terms strictly in order. With a
  /// transposed `a`, its bits then do not depend on how the depth is cut into calls, in bf16 if all
  /// cuts are even.
  bool accumulates = false;

  MatmulTarget from(int64_t row, int64_t column) const {
    const int64_t offset = row * stride + column;
    return {.data = data + offset,
            .stride = stride,
            .bias = bias != nullptr ? bias + column : nullptr,
            .hasRelu = hasRelu,
            .gates = gates != nullptr ? gates + offset : nullptr,
            .accumulates = accumulates};
  }
};

/// out = a * b, on the calling thread. Unless `a` is transposed, the bits of a row of `out` do not
/// depend on which other rows are computed with it. `inBf16` needs `hasBf16()`, and rounds both
/// operands, unless the result is one column.
void multiply(const Matrix &a, const Matrix &b, const MatmulTarget &out, MatmulShape shape,
              bool inBf16 = false);

/// Lays out a `b` that many matmuls share, in `packedFloats` floats. It changes no bit.
void pack(const Matrix &b, int64_t depth, int64_t columns, bool inBf16, float *packed);
int64_t packedFloats(int64_t depth, int64_t columns);

/// Whether the processor has AVX-512 with its BF16 extension.
bool hasBf16();

/// Highway's name for the instructions that matmuls run, such as "AVX2".
const char *instructionSet();

} // namespace shardc::runtime::simd
