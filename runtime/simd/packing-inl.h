// Copies part of a matrix into the order in which a matmul reads it.
// Highway includes this once for each instruction set, hence its toggling guard.
#if defined(SHARDC_RUNTIME_SIMD_PACKING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SHARDC_RUNTIME_SIMD_PACKING_INL_H
#undef SHARDC_RUNTIME_SIMD_PACKING_INL_H
#else
#define SHARDC_RUNTIME_SIMD_PACKING_INL_H
#endif

#include "runtime/simd/matmul.h"
#include "runtime/simd/transpose-inl.h"

#include <algorithm>

HWY_BEFORE_NAMESPACE();
namespace shardc::runtime::simd::HWY_NAMESPACE {

inline int64_t roundedUp(int64_t count, int64_t unit) { return (count + unit - 1) / unit * unit; }

/// A panel is some neighbouring columns of `b`, with their rows end to end.
inline constexpr int64_t kPanelVectors = 3, kPanelColumns = kPanelVectors * kLanes;

/// The vectors of the next panel. Four go as two and two, since one alone would wait for loads.
HWY_INLINE int64_t vectorsOfPanel(int64_t columnsLeft) {
  const int64_t left = (columnsLeft + kLanes - 1) / kLanes;
  return left == kPanelVectors + 1 ? 2 : std::min(left, kPanelVectors);
}

/// Fills up the last vector of each row with zeros.
HWY_NOINLINE HWY_FLATTEN inline void packPanel(const Matrix matrix, int64_t depth, int64_t columns,
                                               float *panel) {
  const int64_t width = roundedUp(columns, kLanes);
  if (matrix.transposed) {
    for (int64_t row = 0; row < depth && columns < width; ++row)
      WholeSpan<>::store(hn::Zero(Floats()), panel + (row + 1) * width - kLanes);
    // NOLINTNEXTLINE(readability-suspicious-call-argument): the columns are stored as rows.
    transpose(matrix.data, matrix.stride, /*rows=*/columns, /*columns=*/depth, panel, width);
    return;
  }
  constexpr int64_t kRowsAhead = 16;
  const float *row = matrix.data;
  for (int64_t index = 0; index < depth; ++index, row += matrix.stride, panel += width)
    forEachWideSpan(columns, [=](auto span, int64_t i) HWY_ATTR {
      __builtin_prefetch(row + kRowsAhead * matrix.stride + i);
      WholeSpan<>::store(span.load(row + i), panel + i);
    });
}

inline void packPanels(const Matrix &matrix, int64_t depth, int64_t columns, float *panels) {
  for (int64_t first = 0; first < columns;) {
    const int64_t width = vectorsOfPanel(columns - first) * kLanes;
    packPanel(matrix.from(0, first), depth, std::min(width, columns - first),
              panels + first * depth);
    first += width;
  }
}

} // namespace shardc::runtime::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
