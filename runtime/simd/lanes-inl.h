// Highway includes this once for each instruction set, hence its toggling guard.
#if defined(SHARDC_RUNTIME_SIMD_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SHARDC_RUNTIME_SIMD_LANES_INL_H
#undef SHARDC_RUNTIME_SIMD_LANES_INL_H
#else
#define SHARDC_RUNTIME_SIMD_LANES_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>

HWY_BEFORE_NAMESPACE();
namespace shardc::runtime::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// Calls `body(tag, index)` over `count` floats in ever narrower vectors. The tail thus runs the
/// body's own instructions, and an element's bits do not depend on where a slice ends.
template <typename Body> HWY_INLINE void forEachVector(int64_t count, const Body &body) {
  int64_t index = 0;
  const auto cover = [&](auto tag) HWY_ATTR {
    const auto lanes = static_cast<int64_t>(hn::Lanes(tag));
    for (; index + lanes <= count; index += lanes)
      body(tag, index);
  };
  cover(hn::ScalableTag<float>());
  if (index == count)
    return;
  if constexpr (HWY_MAX_BYTES > 32)
    cover(hn::CappedTag<float, 8>());
  cover(hn::CappedTag<float, 4>());
  cover(hn::CappedTag<float, 1>());
}

} // namespace shardc::runtime::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
