#pragma once

#include <llvm/ADT/SmallVector.h>

#include <cstdint>

namespace shardc::runtime::simd {

/// Row-major as stored; `stride` is the length of a stored row.
struct Matrix {
  const float *data = nullptr;
  int64_t stride = 0;
  bool transposed = false;
  /// Null, or what `pack` made of this whole matrix, as a `b`.
  const float *packed = nullptr;

  Matrix flipped() const { return {.data = data, .stride = stride, .transposed = !transposed}; }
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
  /// transposed `a`, its bits in f32 then do not depend on how the depth is cut into calls.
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

/// What computes the products. All three sum in f32.
enum class Multiplier : uint8_t { F32, Avx512Bf16, AmxBf16 };

/// Those that this processor has. The last is the fastest in bf16, if there is any besides `F32`.
llvm::SmallVector<Multiplier, 3> multipliers();

/// out = a * b, on the calling thread. Unless `a` is transposed, the bits of a row of `out` do not
/// depend on which other rows are computed with it. A result of one column may stay in f32.
void multiply(const Matrix &a, const Matrix &b, const MatmulTarget &out, MatmulShape shape,
              Multiplier multiplier = Multiplier::F32);

/// Lays out a `b` that many matmuls share, in `packedFloats` floats. It changes no bit.
void pack(const Matrix &b, int64_t depth, int64_t columns, Multiplier multiplier, float *packed);
int64_t packedFloats(int64_t depth, int64_t columns);

/// Highway's name for the instructions that matmuls run, such as "AVX2".
const char *instructionSet();

} // namespace shardc::runtime::simd
