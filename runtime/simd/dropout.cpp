#include "runtime/simd/dropout.h"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/simd/dropout.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "runtime/simd/lanes-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace shardc::runtime::simd::HWY_NAMESPACE {
namespace {

using Words = hn::CappedTag<uint64_t, 8>;
using Word = hn::Vec<Words>;

constexpr int64_t kBlockSize = DropoutDraws::kBlockSize, kBlocksAtOnce = 128;

/// The product of the lower 32 bits of each.
HWY_INLINE Word halfProduct(Word a, Word b) {
#if HWY_TARGET == HWY_SCALAR
  return hn::Set(Words(), uint64_t{static_cast<uint32_t>(a.raw)} * static_cast<uint32_t>(b.raw));
#else
  const hn::Repartition<uint32_t, Words> halves;
  return hn::MulEven(hn::BitCast(halves, a), hn::BitCast(halves, b));
#endif
}

struct WideProduct {
  Word high, low;
};

HWY_INLINE WideProduct wideProduct(Word x, uint64_t factor) {
  const Word lowerHalf = hn::Set(Words(), std::numeric_limits<uint32_t>::max());
  const Word y = hn::Set(Words(), factor), yAbove = hn::Set(Words(), factor >> 32);
  const Word xAbove = hn::ShiftRight<32>(x), bottom = halfProduct(x, y);
  const Word left = halfProduct(xAbove, y) + hn::ShiftRight<32>(bottom);
  const Word middle = halfProduct(x, yAbove) + hn::And(left, lowerHalf);
  return {.high =
              halfProduct(xAbove, yAbove) + hn::ShiftRight<32>(left) + hn::ShiftRight<32>(middle),
          .low = hn::Or(hn::ShiftLeft<32>(middle), hn::And(bottom, lowerHalf))};
}

/// The counters of some blocks, and the random bits of their elements.
struct Blocks {
  std::array<uint64_t, kBlocksAtOnce> keys{}, numbers{};
  std::array<uint32_t, kBlocksAtOnce * kBlockSize> bits;

  /// Philox4x64, with a block in each lane.
  HWY_INLINE void draw(const DropoutDraws &draws, size_t count) {
    for (size_t first = 0; first < count; first += hn::Lanes(Words())) {
      std::array words{hn::LoadU(Words(), &keys[first]), hn::LoadU(Words(), &numbers[first]),
                       hn::Zero(Words()), hn::Zero(Words())};
      for (uint64_t round = 0; round < philox4x64_rounds; ++round) {
        const WideProduct a = wideProduct(words[0], PHILOX_M4x64_0);
        const WideProduct b = wideProduct(words[2], PHILOX_M4x64_1);
        words = {b.high ^ words[1] ^ hn::Set(Words(), draws.seed + round * PHILOX_W64_0), b.low,
                 a.high ^ words[3] ^ hn::Set(Words(), draws.nameHash + round * PHILOX_W64_1),
                 a.low};
      }
      std::array<uint64_t, 4 * hn::MaxLanes(Words())> inOrder;
      hn::StoreInterleaved4(words[0], words[1], words[2], words[3], Words(), inOrder.data());
      hwy::CopyBytes<sizeof inOrder>(inOrder.data(), &bits[first * kBlockSize]);
    }
  }
};

HWY_INLINE void dropWith(const DropoutDraws &draws, const uint32_t *bits, const float *x,
                         float *out, int64_t count) {
  // Only a rate of 1 has a larger threshold, and its scale is 0.
  const auto threshold = static_cast<uint32_t>(
      std::min<uint64_t>(draws.threshold, std::numeric_limits<uint32_t>::max()));
  forEachVector(count, [=, scale = draws.scale](auto floats, int64_t i) HWY_ATTR {
    const hn::RebindToUnsigned<decltype(floats)> integers;
    const auto isDropped = hn::Lt(hn::LoadU(integers, bits + i), hn::Set(integers, threshold));
    const auto factors =
        hn::IfThenZeroElse(hn::RebindMask(floats, isDropped), hn::Set(floats, scale));
    hn::StoreU(hn::LoadU(floats, x + i) * factors, floats, out + i);
  });
}

// Short rows are drawn several at once, and a long one in parts.
HWY_FLATTEN void dropOutAny(const DropoutDraws &draws, llvm::ArrayRef<int64_t> keys, int64_t width,
                            const float *x, float *out) {
  Blocks blocks;
  for (int64_t column = 0; column < width; column += kBlocksAtOnce * kBlockSize) {
    const int64_t columns = std::min(width - column, kBlocksAtOnce * kBlockSize);
    const int64_t each = (columns + kBlockSize - 1) / kBlockSize, step = kBlocksAtOnce / each;
    for (int64_t row = 0; row < step; ++row)
      std::iota(&blocks.numbers[row * each], &blocks.numbers[row * each] + each,
                column / kBlockSize);
    for (int64_t first = 0; first < std::ssize(keys); first += step) {
      const int64_t rows = std::min(step, std::ssize(keys) - first);
      for (int64_t row = 0; row < rows; ++row)
        std::fill_n(&blocks.keys[row * each], each, keys[first + row]);
      blocks.draw(draws, rows * each);
      for (int64_t row = 0; row < rows; ++row) {
        const int64_t at = (first + row) * width + column;
        dropWith(draws, &blocks.bits[row * each * kBlockSize], x + at, out + at, columns);
      }
    }
  }
}

} // namespace
} // namespace shardc::runtime::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shardc::runtime::simd {

HWY_EXPORT(dropOutAny);

void dropOut(const DropoutDraws &draws, llvm::ArrayRef<int64_t> keys, int64_t width, const float *x,
             float *out) {
  HWY_DYNAMIC_DISPATCH(dropOutAny)(draws, keys, width, x, out);
}

} // namespace shardc::runtime::simd
#endif
