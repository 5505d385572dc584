// Highway includes this once for each instruction set, hence its toggling guard.
#if defined(SHARDC_RUNTIME_SIMD_VECTOR_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SHARDC_RUNTIME_SIMD_VECTOR_MATH_INL_H
#undef SHARDC_RUNTIME_SIMD_VECTOR_MATH_INL_H
#else
#define SHARDC_RUNTIME_SIMD_VECTOR_MATH_INL_H
#endif

#include "runtime/simd/lanes-inl.h"

#include <hwy/contrib/math/math-inl.h>

#include <array>
#include <cmath>
#include <limits>
#include <numbers>

HWY_BEFORE_NAMESPACE();
namespace shardc::runtime::simd::HWY_NAMESPACE {

/// The math interface of formula::ScalarMath, for the vectors of one Highway tag.
template <typename Tag> struct VectorMath {
  using V = hn::Vec<Tag>;
  using Mask = hn::Mask<Tag>;

  static HWY_INLINE V of(float constant) { return hn::Set(Tag(), constant); }

  static HWY_INLINE Mask either(Mask a, Mask b) { return hn::Or(a, b); }
  static HWY_INLINE Mask isNan(V x) { return hn::IsNaN(x); }
  static HWY_INLINE V select(Mask condition, V a, V b) { return hn::IfThenElse(condition, a, b); }
  static HWY_INLINE V zeroIf(Mask condition, V x) { return hn::IfThenZeroElse(condition, x); }
  static HWY_INLINE V zeroUnless(Mask condition, V x) { return hn::IfThenElseZero(condition, x); }

  static HWY_INLINE V mulAdd(V a, V b, V c) { return hn::MulAdd(a, b, c); }
  static HWY_INLINE V negMulAdd(V a, V b, V c) { return hn::NegMulAdd(a, b, c); }

  static HWY_INLINE V neg(V x) { return hn::Neg(x); }
  static HWY_INLINE V abs(V x) { return hn::Abs(x); }
  static HWY_INLINE V copySign(V size, V sign) { return hn::CopySign(size, sign); }
  static HWY_INLINE V floor(V x) { return hn::Floor(x); }
  static HWY_INLINE V sqrt(V x) { return hn::Sqrt(x); }

  static HWY_INLINE V exp(V x) {
    const V bounded = select(x < of(-105), of(-105), select(x > of(89), of(89), x));
    const V n = hn::Round(bounded * of(std::numbers::log2e_v<float>));
    return timesTwoToThe(expOfRemainder(bounded, n), n);
  }
  /// A faster `exp` for a softmax's terms. `x` must not be positive, and below -87.7 gives 0.
  static HWY_INLINE V expUpToOne(V x) {
    // Adding this rounds to a whole number, and leaves it in the lowest bits as a biased exponent.
    const V shifter = of(0x1.8p23F + 127), bounded = select(x < of(-88), of(-88), x);
    const V shifted = mulAdd(bounded, of(std::numbers::log2e_v<float>), shifter);
    const auto power = hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Tag>(), shifted));
    return expOfRemainder(bounded, shifted - shifter) * hn::BitCast(Tag(), power);
  }
  // Highway's own functions hold only inside their ranges, and do not keep a NaN.
  static HWY_INLINE V log(V x) {
    using Limits = std::numeric_limits<float>;
    const V outside = select(x == of(0), of(-Limits::infinity()), of(Limits::quiet_NaN()));
    return select(x > of(0), select(hn::IsInf(x), x, hn::Log(Tag(), x)), outside);
  }
  static HWY_INLINE V tanh(V x) { return select(isNan(x), x, hn::Tanh(Tag(), x)); }

  // The quotient undoes the rounding of 1 + x.
  static HWY_INLINE V log1p(V x) {
    const V sum = of(1) + x;
    return select(either(sum == of(1), x == of(std::numeric_limits<float>::infinity())), x,
                  log(sum) * (x / (sum - of(1))));
  }
  // A minimax rational function of x * x, within 2e-8 up to where erf rounds to 1.
  static HWY_INLINE V erf(V x) {
    // NOLINTNEXTLINE(modernize-use-std-numbers): the last term only happens to be 2 / sqrt(pi).
    constexpr std::array kAbove{2.05008579e-6F, 2.84883436e-4F, 3.76564013e-3F,
                                5.27487953e-2F, 0.190406981F,   1.12837915F};
    constexpr std::array kBelow{3.80917367e-5F, 1.16254148e-3F, 1.49692629e-2F,
                                0.114109328F,   0.502076534F,   1.0F};
    const V size = abs(x), square = x * x;
    const V value = size * polynomial(kAbove, square) / polynomial(kBelow, square);
    return copySign(select(either(size > of(3.92F), value > of(1)), of(1), value), x);
  }

  // Highway lacks these, or loses their accuracy on large arguments.
  static HWY_INLINE V sin(V x) { return byLane<sinf>(x); }
  static HWY_INLINE V cos(V x) { return byLane<cosf>(x); }
  static HWY_INLINE V pow(V a, V b) { return byLane<powf>(a, b); }
  static HWY_INLINE V fmod(V a, V b) { return byLane<fmodf>(a, b); }

private:
  using Lanes = std::array<float, hn::MaxLanes(Tag())>;

  /// The highest power's coefficient comes first.
  template <size_t Count>
  static HWY_INLINE V polynomial(const std::array<float, Count> &coefficients, V x) {
    V sum = of(coefficients.front());
#pragma GCC unroll 8
    for (size_t index = 1; index < Count; ++index)
      sum = mulAdd(sum, x, of(coefficients[index]));
    return sum;
  }

  /// e^x / 2^n, for the `n` nearest to x / ln(2). The first part of ln(2) times n is exact.
  static HWY_INLINE V expOfRemainder(V x, V n) {
    constexpr std::array kTerms{0.00138145604F, 0.0083687352F, 0.041668389F, 0.166665211F,
                                0.49999994F,    1.0F,          1.0F};
    // NOLINTNEXTLINE(modernize-use-std-numbers): it is only the first part.
    return polynomial(kTerms, mulAdd(n, of(2.12194440e-4F), negMulAdd(n, of(0.693359375F), x)));
  }

  /// For a whole `n` whose half is a normal exponent.
  static HWY_INLINE V timesTwoToThe(V x, V n) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
    if constexpr (sizeof(V) == sizeof(__m512))
      return V{_mm512_scalef_ps(x.raw, n.raw)};
#endif
    const hn::RebindToSigned<Tag> integers;
    const auto power = [&](auto exponent) HWY_ATTR {
      return hn::BitCast(Tag(), hn::ShiftLeft<23>(exponent + hn::Set(integers, 127)));
    };
    const auto whole = hn::ConvertTo(integers, n), half = hn::ShiftRight<1>(whole);
    return x * power(half) * power(whole - half);
  }

  template <float (*Function)(float)> static HWY_INLINE V byLane(V x) {
    Lanes lanes;
    hn::StoreU(x, Tag(), lanes.data());
    for (float &lane : lanes)
      lane = Function(lane);
    return hn::LoadU(Tag(), lanes.data());
  }

  template <float (*Function)(float, float)> static HWY_INLINE V byLane(V a, V b) {
    Lanes left, right;
    hn::StoreU(a, Tag(), left.data());
    hn::StoreU(b, Tag(), right.data());
    for (size_t lane = 0; lane < left.size(); ++lane)
      left[lane] = Function(left[lane], right[lane]);
    return hn::LoadU(Tag(), left.data());
  }
};

} // namespace shardc::runtime::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
