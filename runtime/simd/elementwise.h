#pragma once

#include "runtime/kernels/common/formulas/elementwise.h"

#include <cstdint>

/// Vector loops over host memory. Highway picks the instruction set at run time.
namespace shardc::runtime::simd {

/// `index` is that of a unary formula. `out` may be `x`.
void map(int32_t index, const float *x, float *out, int64_t count,
         const formula::AttributeValues &attributes);

template <typename Formula>
void map(const float *x, float *out, int64_t count,
         const formula::AttributeValues &attributes = {}) {
  static_assert(Formula::kOperands == 1);
  map(formula::elementwiseIndex<Formula>(), x, out, count, attributes);
}

/// An operand that is a matrix, or a stack of them. A stride of 0 repeats it; the column stride is
/// 0 or 1.
struct Plane {
  const float *data = nullptr;
  int64_t rowStride = 0;
  int64_t columnStride = 1;
  int64_t planeStride = 0;
};

/// `index` is that of a binary formula. `out` is contiguous, and may be an operand that is.
void combine(int32_t index, const Plane &a, const Plane &b, float *out, int64_t rows,
             int64_t columns, int64_t planes = 1);

template <typename Formula>
void combine(const Plane &a, const Plane &b, float *out, int64_t rows, int64_t columns,
             int64_t planes = 1) {
  static_assert(Formula::kOperands == 2);
  combine(formula::elementwiseIndex<Formula>(), a, b, out, rows, columns, planes);
}

/// Sums [outer, count, inner] over its middle axis.
void sumMiddle(const float *x, float *out, int64_t outer, int64_t count, int64_t inner);
/// Sums `count` rows that lie `stride` apart. If that is above 1, a column gets the same bits as
/// from `sumMiddle`.
void sumRows(const float *x, int64_t stride, float *out, int64_t count, int64_t width);

} // namespace shardc::runtime::simd
