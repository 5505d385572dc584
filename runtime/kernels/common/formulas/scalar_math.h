#pragma once

#include "runtime/kernels/common/formulas/lists.h"

#include <cmath>

namespace shardc::runtime::formula {

/// The math interface that formulas are written in, for one float on the host or on a GPU thread.
/// runtime/simd/vector_math-inl.h has the same functions for Highway's vectors. Beyond these, a
/// formula may use + - * / < <= > and ==, on values alone: a constant goes through `of`.
struct ScalarMath {
  SHARDC_FORMULA static float of(float constant) { return constant; }

  SHARDC_FORMULA static bool either(bool a, bool b) { return a || b; }
  SHARDC_FORMULA static bool isNan(float x) { return std::isnan(x); }
  SHARDC_FORMULA static float select(bool condition, float a, float b) { return condition ? a : b; }
  SHARDC_FORMULA static float zeroIf(bool condition, float x) { return condition ? 0 : x; }
  SHARDC_FORMULA static float zeroUnless(bool condition, float x) { return condition ? x : 0; }

  /// a * b + c, and c - a * b. Each is rounded once on a processor that can fuse them.
  SHARDC_FORMULA static float mulAdd(float a, float b, float c) { return fmaf(a, b, c); }
  SHARDC_FORMULA static float negMulAdd(float a, float b, float c) { return fmaf(-a, b, c); }

  SHARDC_FORMULA static float neg(float x) { return -x; }
  SHARDC_FORMULA static float abs(float x) { return fabsf(x); }
  SHARDC_FORMULA static float copySign(float size, float sign) { return copysignf(size, sign); }
  SHARDC_FORMULA static float floor(float x) { return floorf(x); }
  SHARDC_FORMULA static float sqrt(float x) { return sqrtf(x); }
  SHARDC_FORMULA static float exp(float x) { return expf(x); }
  SHARDC_FORMULA static float log(float x) { return logf(x); }
  SHARDC_FORMULA static float log1p(float x) { return log1pf(x); }
  SHARDC_FORMULA static float tanh(float x) { return tanhf(x); }
  SHARDC_FORMULA static float sin(float x) { return sinf(x); }
  SHARDC_FORMULA static float cos(float x) { return cosf(x); }
  SHARDC_FORMULA static float erf(float x) { return erff(x); }
  SHARDC_FORMULA static float pow(float a, float b) { return powf(a, b); }
  SHARDC_FORMULA static float fmod(float a, float b) { return fmodf(a, b); }
};

} // namespace shardc::runtime::formula
