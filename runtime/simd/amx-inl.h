// The innermost loop of a bf16 matmul on Intel's AMX, whose registers are tiles of 16 by 16 words.
// Highway includes this once for each instruction set, hence its toggling guard.
#if defined(SHARDC_RUNTIME_SIMD_AMX_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SHARDC_RUNTIME_SIMD_AMX_INL_H
#undef SHARDC_RUNTIME_SIMD_AMX_INL_H
#else
#define SHARDC_RUNTIME_SIMD_AMX_INL_H
#endif

#include "runtime/simd/bf16-inl.h"
#include "runtime/simd/packing-inl.h"

HWY_BEFORE_NAMESPACE();
namespace shardc::runtime::simd::HWY_NAMESPACE {

/// A square is two by two tiles of the result.
inline constexpr int64_t kTileSide = 16, kSquareSide = 2 * kTileSide;

/// The pairs of a depth, filled up to whole tiles.
inline int64_t pairsInTiles(int64_t depth) { return roundedUp(depth, 2 * kTileSide) / 2; }

/// `pairedUp`, in whole tiles that lie as `isTransposed` says. `spare` is as large as `to`.
inline void pairUpInTiles(const Matrix &matrix, int64_t depth, int64_t width, bool isTransposed,
                          float *spare, float *to) {
  float *words = matrix.transposed == isTransposed ? to : spare;
  const int64_t pairs = pairsInTiles(depth), lines = roundedUp(width, kTileSide);
  pairedUp(matrix, depth, width, words);
  if (!matrix.transposed)
    std::fill(words + (depth + 1) / 2 * lines, words + pairs * lines, 0.0F);
  const int64_t stride = matrix.transposed ? pairs : lines, other = pairs + lines - stride;
  if (words != to && depth > 0)
    transpose(words, stride, /*rows=*/other, /*columns=*/stride, to, other);
}

/// The depth counts pairs, and is the stride of `a`. A tile that lies wholly outside `shape`
/// repeats its neighbour.
inline void multiplySquare([[maybe_unused]] const float *a, [[maybe_unused]] const float *b,
                           [[maybe_unused]] int64_t bStride, [[maybe_unused]] MatmulShape shape,
                           [[maybe_unused]] float *square) {
#if HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX3
  [[maybe_unused]] thread_local const bool isConfigured = [] {
    struct {
      uint8_t palette = 1;
      std::array<uint8_t, 15> reserved{};
      std::array<uint16_t, 16> bytesInRow{64, 64, 64, 64, 64, 64, 64, 64};
      std::array<uint8_t, 16> rows{16, 16, 16, 16, 16, 16, 16, 16};
    } const config;
    asm volatile("ldtilecfg %0" ::"m"(config));
    return true;
  }();
  const int64_t lower = shape.rows > kTileSide ? kTileSide * shape.depth : 0;
  const int64_t right = shape.columns > kTileSide ? kTileSide : 0;
  asm volatile("tilezero %%tmm0; tilezero %%tmm1; tilezero %%tmm2; tilezero %%tmm3" ::);
  for (int64_t pair = 0; pair < shape.depth; pair += kTileSide)
    asm volatile(
        "tileloadd (%0,%4,4), %%tmm4; tileloaddt1 (%2,%5,4), %%tmm6;"
        "tdpbf16ps %%tmm6, %%tmm4, %%tmm0; tileloaddt1 (%3,%5,4), %%tmm7;"
        "tdpbf16ps %%tmm7, %%tmm4, %%tmm1; tileloadd (%1,%4,4), %%tmm5;"
        "tdpbf16ps %%tmm6, %%tmm5, %%tmm2; tdpbf16ps %%tmm7, %%tmm5, %%tmm3" ::"r"(a + pair),
        "r"(a + lower + pair), "r"(b + pair * bStride), "r"(b + pair * bStride + right),
        "r"(shape.depth), "r"(bStride)
        : "memory");
  asm volatile("tilestored %%tmm0, (%0,%2,4); tilestored %%tmm1, 64(%0,%2,4);"
               "tilestored %%tmm2, (%1,%2,4); tilestored %%tmm3, 64(%1,%2,4)" ::"r"(square),
               "r"(square + kTileSide * kSquareSide), "r"(kSquareSide)
               : "memory");
#endif
}

} // namespace shardc::runtime::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
