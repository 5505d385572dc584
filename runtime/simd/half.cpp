#include "runtime/simd/half.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/simd/half.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "runtime/simd/lanes-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace shardc::runtime::simd::HWY_NAMESPACE {
namespace {

/// Highway 1.0 truncates to bf16, and to f16 without F16C. So each value is first rounded as an
/// f32, after which its conversion is exact on every instruction set.
template <typename Narrow> struct Rounding;

template <> struct Rounding<hwy::float16_t> {
  static constexpr float kLargest = 65504;

  /// Adding 2^13 times a value's own power of two, or 0.5 to a subnormal, drops the extra bits.
  template <typename Tag, typename Vector> static HWY_INLINE Vector round(Tag tag, Vector x) {
    const auto exponent = hn::BitCast(tag, hn::Set(hn::RebindToUnsigned<Tag>(), 0x7F800000));
    const auto shift =
        hn::Max(hn::Mul(hn::And(x, exponent), hn::Set(tag, 8192.0F)), hn::Set(tag, 0.5F));
    return hn::CopySign(hn::Sub(hn::Add(hn::Abs(x), shift), shift), x);
  }
};

template <> struct Rounding<hwy::bfloat16_t> {
  static constexpr float kLargest = 0x1.FEp127F;

  template <typename Tag, typename Vector> static HWY_INLINE Vector round(Tag tag, Vector x) {
    const hn::RebindToUnsigned<Tag> words;
    const auto bits = hn::BitCast(words, x);
    const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(words, 1));
    const auto carried = hn::Add(bits, hn::Add(odd, hn::Set(words, 0x7FFF)));
    return hn::BitCast(tag, hn::And(carried, hn::Set(words, 0xFFFF0000)));
  }
};

template <typename Narrow> bool narrowTo(const float *values, uint16_t *out, int64_t count) {
  bool fits = true;
  forEachVector(count, [&](auto tag, int64_t i) HWY_ATTR {
    const hn::Rebind<Narrow, decltype(tag)> halves;
    const auto x = hn::LoadU(tag, values + i);
    const auto rounded = Rounding<Narrow>::round(tag, x);
    // A NaN's bits may carry over into a number's.
    const auto isFinite =
        hn::And(hn::Eq(x, x), hn::Le(hn::Abs(rounded), hn::Set(tag, Rounding<Narrow>::kLargest)));
    fits = hn::AllTrue(tag, isFinite) && fits;
    hn::StoreU(hn::DemoteTo(halves, rounded), halves, reinterpret_cast<Narrow *>(out + i));
  });
  return fits;
}

template <typename Narrow> void widenFrom(const uint16_t *values, float *out, int64_t count) {
  forEachVector(count, [&](auto tag, int64_t i) HWY_ATTR {
    const hn::Rebind<Narrow, decltype(tag)> halves;
    const auto x = hn::LoadU(halves, reinterpret_cast<const Narrow *>(values + i));
    hn::StoreU(hn::PromoteTo(tag, x), tag, out + i);
  });
}

bool narrowAll(Half format, const float *values, uint16_t *out, int64_t count) {
  return format == Half::F16 ? narrowTo<hwy::float16_t>(values, out, count)
                             : narrowTo<hwy::bfloat16_t>(values, out, count);
}

void widenAll(Half format, const uint16_t *values, float *out, int64_t count) {
  if (format == Half::F16)
    widenFrom<hwy::float16_t>(values, out, count);
  else
    widenFrom<hwy::bfloat16_t>(values, out, count);
}

} // namespace
} // namespace shardc::runtime::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shardc::runtime::simd {

HWY_EXPORT(narrowAll);
HWY_EXPORT(widenAll);

bool narrow(Half format, const float *values, uint16_t *out, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(narrowAll)(format, values, out, count);
}

void widen(Half format, const uint16_t *values, float *out, int64_t count) {
  HWY_DYNAMIC_DISPATCH(widenAll)(format, values, out, count);
}

} // namespace shardc::runtime::simd
#endif
