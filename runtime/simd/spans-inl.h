// A span is the part of a row that one vector holds.
// Highway includes this once for each instruction set, hence its toggling guard.
#if defined(SHARDC_RUNTIME_SIMD_SPANS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SHARDC_RUNTIME_SIMD_SPANS_INL_H
#undef SHARDC_RUNTIME_SIMD_SPANS_INL_H
#else
#define SHARDC_RUNTIME_SIMD_SPANS_INL_H
#endif

#include "runtime/simd/lanes-inl.h"

#include <algorithm>
#include <array>

HWY_BEFORE_NAMESPACE();
namespace shardc::runtime::simd::HWY_NAMESPACE {

using Floats = hn::CappedTag<float, 16>;
using Vector = hn::Vec<Floats>;
inline constexpr int64_t kLanes = hn::MaxLanes(Floats());

template <int64_t Count, typename Body> HWY_INLINE void unrolled(const Body &body) {
#pragma GCC unroll 16
  for (int64_t index = 0; index < Count; ++index)
    body(index);
}

template <typename D = Floats> struct WholeSpan {
  using Tag = D;
  using V = hn::Vec<Tag>;

  static HWY_INLINE V load(const float *from) { return hn::LoadU(Tag(), from); }
  static HWY_INLINE void store(V values, float *to) { hn::StoreU(values, Tag(), to); }
  static HWY_INLINE V paddedWith(V values, V) { return values; }
};

/// The first `count` lanes. The others load as 0, and their memory is never touched.
struct PartialSpan {
  using Tag = Floats;
  int64_t count;

  HWY_INLINE auto mask() const { return hn::FirstN(Tag(), count); }
  HWY_INLINE Vector paddedWith(Vector values, Vector padding) const {
    return hn::IfThenElse(mask(), values, padding);
  }
#if HWY_MEM_OPS_MIGHT_FAULT
  HWY_INLINE Vector load(const float *from) const {
    if (count == kLanes)
      return hn::LoadU(Tag(), from);
    std::array<float, kLanes> lanes{};
    std::copy_n(from, count, lanes.data());
    return hn::LoadU(Tag(), lanes.data());
  }
  HWY_INLINE void store(Vector values, float *to) const {
    std::array<float, kLanes> lanes;
    hn::StoreU(values, Tag(), count == kLanes ? to : lanes.data());
    if (count < kLanes)
      std::copy_n(lanes.data(), count, to);
  }
#else
  HWY_INLINE Vector load(const float *from) const { return hn::MaskedLoad(mask(), Tag(), from); }
  HWY_INLINE void store(Vector values, float *to) const {
    hn::BlendedStore(values, mask(), Tag(), to);
  }
#endif
};

/// Calls `body(span, index)` over `count` floats, all in vectors of one width, as a sum needs.
template <typename Body> HWY_INLINE void forEachWideSpan(int64_t count, const Body &body) {
  int64_t index = 0;
  for (; index + kLanes <= count; index += kLanes)
    body(WholeSpan<>(), index);
  if (index < count)
    body(PartialSpan{count - index}, index);
}

/// The same, but the tail takes narrower vectors on a processor that cannot mask a load.
template <typename Body> HWY_INLINE void forEachSpan(int64_t count, const Body &body) {
#if HWY_MEM_OPS_MIGHT_FAULT
  forEachVector(count,
                [&](auto tag, int64_t index) HWY_ATTR { body(WholeSpan<decltype(tag)>(), index); });
#else
  forEachWideSpan(count, body);
#endif
}

/// The sum of `term(span, index)` over `count` floats, in every lane.
template <typename Term> HWY_INLINE Vector sumOver(int64_t count, const Term &term) {
  const Vector zero = hn::Zero(Floats());
  Vector sums = zero;
  forEachWideSpan(count, [&](auto span, int64_t index) HWY_ATTR {
    sums = hn::Add(sums, span.paddedWith(term(span, index), zero));
  });
  return hn::SumOfLanes(Floats(), sums);
}

} // namespace shardc::runtime::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
