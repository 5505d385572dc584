// A matmul in bf16 runs the f32 loops on pairs: two neighbours along the depth, in the 32 bits of
// one float. Highway lacks the two instructions.
// Highway includes this once for each instruction set, hence its toggling guard.
#if defined(SHARDC_RUNTIME_SIMD_BF16_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SHARDC_RUNTIME_SIMD_BF16_INL_H
#undef SHARDC_RUNTIME_SIMD_BF16_INL_H
#else
#define SHARDC_RUNTIME_SIMD_BF16_INL_H
#endif

#include "runtime/simd/matmul.h"
#include "runtime/simd/spans-inl.h"

HWY_BEFORE_NAMESPACE();
namespace shardc::runtime::simd::HWY_NAMESPACE {

#if HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX3
inline constexpr bool kMayHaveBf16 = true;

/// sum + the products of both halves of each pair.
HWY_INLINE Vector addPairProducts(Vector a, Vector b, Vector sum) {
  asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  return sum;
}

/// The 32 floats, rounded to nearest, in order.
HWY_INLINE Vector roundedToBf16(Vector low, Vector high) {
  Vector pairs;
  asm("vcvtne2ps2bf16 %1, %2, %0" : "=v"(pairs.raw) : "v"(low.raw), "v"(high.raw));
  return pairs;
}

/// Pairs each lane of `first` with the same lane of `second`.
HWY_INLINE Vector zippedToBf16(Vector first, Vector second) {
  const hn::RebindToUnsigned<Floats> words;
  const auto order = hn::Iota(words, 0) * hn::Set(words, 0x10001) + hn::Set(words, kLanes << 16);
  const auto halves = hn::BitCast(words, roundedToBf16(first, second));
  return hn::BitCast(Floats(), decltype(halves){_mm512_permutexvar_epi16(order.raw, halves.raw)});
}

/// `matrix` is `depth` by `width` as it is used. Writes its pairs to `to`, with a 0 after an odd
/// depth, and gives them as a matrix that lies the same way.
HWY_NOINLINE HWY_FLATTEN inline Matrix pairedUp(const Matrix matrix, int64_t depth, int64_t width,
                                                float *to) {
  const int64_t pairs = (depth + 1) / 2, length = matrix.transposed ? pairs : width;
  const int64_t stride = (length + kLanes - 1) / kLanes * kLanes;
  const auto loadUpTo = [](const float *from, int64_t index, int64_t end) HWY_ATTR {
    return PartialSpan{std::clamp<int64_t>(end - index, 0, kLanes)}.load(from + index);
  };
  for (int64_t line = 0; line < (matrix.transposed ? width : pairs); ++line) {
    float *out = to + line * stride;
    if (matrix.transposed) {
      const float *from = matrix.data + line * matrix.stride;
      int64_t i = 0;
      for (; i + 2 * kLanes <= depth; i += 2 * kLanes)
        WholeSpan<>::store(
            roundedToBf16(WholeSpan<>::load(from + i), WholeSpan<>::load(from + i + kLanes)),
            out + i / 2);
      if (i < depth)
        WholeSpan<>::store(
            roundedToBf16(loadUpTo(from, i, depth), loadUpTo(from, i + kLanes, depth)),
            out + i / 2);
      continue;
    }
    const float *from = matrix.data + 2 * line * matrix.stride;
    const bool hasSecond = 2 * line + 1 < depth;
    forEachWideSpan(width, [&](auto span, int64_t i) HWY_ATTR {
      const Vector second = hasSecond ? span.load(from + matrix.stride + i) : hn::Zero(Floats());
      WholeSpan<>::store(zippedToBf16(span.load(from + i), second), out + i);
    });
  }
  return {.data = to, .stride = stride, .transposed = matrix.transposed};
}
#else
inline constexpr bool kMayHaveBf16 = false;

// For the branches that `kMayHaveBf16` rules out.
inline Vector addPairProducts(Vector, Vector, Vector sum) { return sum; }
inline Matrix pairedUp(Matrix matrix, int64_t, int64_t, float *) { return matrix; }
#endif

} // namespace shardc::runtime::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
