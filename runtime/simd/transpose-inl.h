// Transposes a matrix in squares that fit the registers.
// Highway includes this once for each instruction set, hence its toggling guard.
#if defined(SHARDC_RUNTIME_SIMD_TRANSPOSE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SHARDC_RUNTIME_SIMD_TRANSPOSE_INL_H
#undef SHARDC_RUNTIME_SIMD_TRANSPOSE_INL_H
#else
#define SHARDC_RUNTIME_SIMD_TRANSPOSE_INL_H
#endif

#include "runtime/simd/spans-inl.h"

#include <bit>

HWY_BEFORE_NAMESPACE();
namespace shardc::runtime::simd::HWY_NAMESPACE {

/// Each round sorts the even elements of two rows before their odd ones.
template <typename Tag>
HWY_INLINE void transposeSquare(Tag tag, const float *from, int64_t fromStride, float *to,
                                int64_t toStride) {
  constexpr int64_t kSide = hn::MaxLanes(Tag());
  std::array<hn::Vec<Tag>, kSide> rows;
  unrolled<kSide>([&](int64_t row)
                      HWY_ATTR { rows[row] = hn::LoadU(tag, from + row * fromStride); });
#if HWY_TARGET != HWY_SCALAR
  if constexpr (kSide > 1)
    unrolled<std::countr_zero(uint64_t{kSide})>([&](int64_t) HWY_ATTR {
      std::array<hn::Vec<Tag>, kSide> next;
      unrolled<kSide / 2>([&](int64_t pair) HWY_ATTR {
        next[pair] = hn::ConcatEven(tag, rows[2 * pair + 1], rows[2 * pair]);
        next[pair + kSide / 2] = hn::ConcatOdd(tag, rows[2 * pair + 1], rows[2 * pair]);
      });
      unrolled<kSide>([&](int64_t row) HWY_ATTR { rows[row] = next[row]; });
    });
#endif
  unrolled<kSide>([&](int64_t row) HWY_ATTR { hn::StoreU(rows[row], tag, to + row * toStride); });
}

/// Writes `rows` by `columns` floats to `to`, with rows and columns exchanged. The last squares
/// overlap their neighbours, so that none is partial.
template <size_t MostLanes = 16>
HWY_NOINLINE HWY_FLATTEN void transpose(const float *from, int64_t fromStride, int64_t rows,
                                        int64_t columns, float *to, int64_t toStride) {
  const hn::CappedTag<float, MostLanes> tag;
  constexpr int64_t kSide = hn::MaxLanes(decltype(tag)());
  if constexpr (kSide > 1)
    if (std::min(rows, columns) < kSide) {
      transpose<(kSide > 4 ? kSide / 2 : 1)>(from, fromStride, rows, columns, to, toStride);
      return;
    }
  for (int64_t top = 0; top < rows; top += kSide)
    for (int64_t left = 0; left < columns; left += kSide) {
      const int64_t row = std::min(top, rows - kSide), column = std::min(left, columns - kSide);
      transposeSquare(tag, from + row * fromStride + column, fromStride,
                      to + column * toStride + row, toStride);
    }
}

} // namespace shardc::runtime::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
