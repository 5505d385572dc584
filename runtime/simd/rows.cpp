#include "runtime/simd/rows.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/simd/rows.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "runtime/simd/lanes-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace shardc::runtime::simd::HWY_NAMESPACE {
namespace {

/// Calls `move(tag, address in the matrix, offset in the list)` for each vector of each row.
template <typename Move>
HWY_INLINE void forEachRow(Rows matrix, const int64_t *indices, int64_t count, const Move &move) {
  // Linear terms are tables of width 1, where a loop over each row would be most of the cost.
  if (matrix.width == 1) {
    for (int64_t index = 0; index < count; ++index)
      move(hn::CappedTag<float, 1>(), matrix.data + indices[index] * matrix.stride, index);
    return;
  }
  for (int64_t index = 0; index < count; ++index) {
    prefetchAhead(matrix.data, matrix.stride, matrix.width, indices, index, count);
    float *row = matrix.data + indices[index] * matrix.stride;
    forEachVector(matrix.width, [&](auto tag, int64_t i)
                                    HWY_ATTR { move(tag, row + i, index * matrix.width + i); });
  }
}

void gather(const Rows &matrix, const int64_t *indices, int64_t count, float *list) {
  forEachRow(matrix, indices, count, [=](auto tag, const float *cell, int64_t offset) HWY_ATTR {
    hn::StoreU(hn::LoadU(tag, cell), tag, list + offset);
  });
}

void scatter(const float *list, const int64_t *indices, int64_t count, const Rows &matrix) {
  forEachRow(matrix, indices, count, [=](auto tag, float *cell, int64_t offset) HWY_ATTR {
    hn::StoreU(hn::LoadU(tag, list + offset), tag, cell);
  });
}

void scatterAdd(const float *list, const int64_t *indices, int64_t count, const Rows &matrix) {
  forEachRow(matrix, indices, count, [=](auto tag, float *cell, int64_t offset) HWY_ATTR {
    hn::StoreU(hn::Add(hn::LoadU(tag, cell), hn::LoadU(tag, list + offset)), tag, cell);
  });
}

} // namespace
} // namespace shardc::runtime::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shardc::runtime::simd {

HWY_EXPORT(gather);
HWY_EXPORT(scatter);
HWY_EXPORT(scatterAdd);

void gatherRows(const Rows &matrix, llvm::ArrayRef<int64_t> indices, float *list) {
  HWY_DYNAMIC_DISPATCH(gather)(matrix, indices.data(), std::ssize(indices), list);
}

void scatterRows(const float *list, llvm::ArrayRef<int64_t> indices, const Rows &matrix) {
  HWY_DYNAMIC_DISPATCH(scatter)(list, indices.data(), std::ssize(indices), matrix);
}

void scatterAddRows(const float *list, llvm::ArrayRef<int64_t> indices, const Rows &matrix) {
  HWY_DYNAMIC_DISPATCH(scatterAdd)(list, indices.data(), std::ssize(indices), matrix);
}

} // namespace shardc::runtime::simd
#endif
