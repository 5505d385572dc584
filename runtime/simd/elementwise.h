#pragma once

#include <cstdint>

/// Vector loops over host memory. Highway picks the instruction set at run time.
namespace shardc::runtime::simd {

enum class Unary : uint8_t { Neg, Exp, Log, Sqrt, Relu, Sigmoid, Tanh, Abs, Floor };
enum class Binary : uint8_t {
  First,
  Add,
  Sub,
  Mul,
  Div,
  Min,
  Max,
  Less,
  ReluGrad,
  SigmoidGrad,
  TanhGrad,
  Equal
};

/// `out` may be `x`.
void map(Unary function, const float *x, float *out, int64_t count);

/// A matrix operand. A stride of 0 repeats it; the column stride is 0 or 1.
struct Plane {
  const float *data = nullptr;
  int64_t rowStride = 0;
  int64_t columnStride = 1;
};

/// `out` is contiguous, and may be an operand that is.
void combine(Binary function, const Plane &a, const Plane &b, float *out, int64_t rows,
             int64_t columns);

/// Sums [outer, count, inner] over its middle axis.
void sumMiddle(const float *x, float *out, int64_t outer, int64_t count, int64_t inner);

} // namespace shardc::runtime::simd
