#include "runtime/simd/digits.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/simd/digits.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "runtime/simd/lanes-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace shardc::runtime::simd::HWY_NAMESPACE {
namespace {

/// Joins each two neighbouring numbers of `Bits` bits into one of twice as many.
template <int Bits, typename Tag, typename V>
HWY_INLINE V joinPairs(Tag tag, V numbers, uint64_t base, uint64_t lowHalves) {
  const V mask = hn::Set(tag, lowHalves);
  const V leading = hn::And(numbers, mask), trailing = hn::And(hn::ShiftRight<Bits>(numbers), mask);
#if HWY_TARGET == HWY_SCALAR
  return hn::Add(hn::Set(tag, hn::GetLane(leading) * base), trailing);
#else
  // No product passes 32 bits, and wider ones are slow.
  const hn::Repartition<uint32_t, Tag> halves;
  const auto scaled = hn::Mul(hn::BitCast(halves, leading), hn::Set(halves, base));
  return hn::Add(hn::BitCast(tag, scaled), trailing);
#endif
}

bool joinAll(uint64_t *words, int64_t count) {
  constexpr uint64_t kEachByte = 0x0101010101010101;
  bool areDigits = true;
  int64_t index = 0;
  const auto cover = [&](auto tag) HWY_ATTR {
    const auto lanes = static_cast<int64_t>(hn::Lanes(tag));
    auto strays = hn::Zero(tag);
    for (; index + lanes <= count; index += lanes) {
      auto numbers = hn::LoadU(tag, words + index);
      // Sets the top bit of a byte above 9.
      strays = hn::Or(strays, hn::Or(numbers, hn::Add(numbers, hn::Set(tag, kEachByte * 0x76))));
      numbers = joinPairs<8>(tag, numbers, 10, 0x00FF00FF00FF00FF);
      numbers = joinPairs<16>(tag, numbers, 100, 0x0000FFFF0000FFFF);
      hn::StoreU(joinPairs<32>(tag, numbers, 10'000, 0xFFFFFFFF), tag, words + index);
    }
    areDigits &=
        hn::AllTrue(tag, hn::Eq(hn::And(strays, hn::Set(tag, kEachByte * 0x80)), hn::Zero(tag)));
  };
  // A row has too few cells for wider vectors.
  cover(hn::CappedTag<uint64_t, 4>());
  cover(hn::CappedTag<uint64_t, 1>());
  return areDigits;
}

} // namespace
} // namespace shardc::runtime::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shardc::runtime::simd {

HWY_EXPORT(joinAll);

bool joinDigits(uint64_t *words, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(joinAll)(words, count);
}

} // namespace shardc::runtime::simd
#endif
