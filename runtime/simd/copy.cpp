#include "runtime/simd/copy.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/simd/copy.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "runtime/simd/transpose-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace shardc::runtime::simd::HWY_NAMESPACE {
namespace {

HWY_FLATTEN void copyAny(const float *from, PerAxis fromStrides, float *to, PerAxis toStrides,
                         PerAxis sizes) {
  const int64_t rows = sizes[1], columns = sizes[2];
  const int64_t fromRow = fromStrides[1], fromColumn = fromStrides[2];
  const int64_t toRow = toStrides[1], toColumn = toStrides[2];
  for (int64_t plane = 0; plane < sizes[0]; ++plane) {
    const float *source = from + plane * fromStrides[0];
    float *target = to + plane * toStrides[0];
    if (toColumn == 1 && fromColumn == 1)
      for (int64_t row = 0; row < rows; ++row)
        forEachSpan(columns, [=](auto span, int64_t i) HWY_ATTR {
          span.store(span.load(source + row * fromRow + i), target + row * toRow + i);
        });
    else if (toColumn == 1 && fromRow == 1)
      transpose(source, fromColumn, sizes[2], sizes[1], target, toRow);
    else
      for (int64_t row = 0; row < rows; ++row)
        for (int64_t column = 0; column < columns; ++column)
          target[row * toRow + column * toColumn] = source[row * fromRow + column * fromColumn];
  }
}

} // namespace
} // namespace shardc::runtime::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shardc::runtime::simd {

HWY_EXPORT(copyAny);

void copy(const float *from, const PerAxis &fromStrides, float *to, const PerAxis &toStrides,
          const PerAxis &sizes) {
  HWY_DYNAMIC_DISPATCH(copyAny)(from, fromStrides, to, toStrides, sizes);
}

} // namespace shardc::runtime::simd
#endif
