#include "runtime/simd/blend.h"

#include "runtime/simd/prefetch.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/simd/blend.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "runtime/simd/lanes-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace shardc::runtime::simd::HWY_NAMESPACE {
namespace {

void blend(const float *list, const int64_t *indices, int64_t count, Rows matrix,
           float matrixFactor, float listFactor) {
  for (int64_t index = 0; index < count; ++index, list += matrix.width) {
    prefetchAhead(matrix.data, matrix.stride, matrix.width, indices, index, count);
    if (indices[index] < 0)
      continue;
    float *row = matrix.data + indices[index] * matrix.stride;
    forEachVector(matrix.width, [=](auto tag, int64_t i) HWY_ATTR {
      const auto taken = hn::Mul(hn::Set(tag, listFactor), hn::LoadU(tag, list + i));
      hn::StoreU(hn::MulAdd(hn::Set(tag, matrixFactor), hn::LoadU(tag, row + i), taken), tag,
                 row + i);
    });
  }
}

} // namespace
} // namespace shardc::runtime::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shardc::runtime::simd {

HWY_EXPORT(blend);

void blendRows(const float *list, llvm::ArrayRef<int64_t> indices, const Rows &matrix,
               float matrixFactor, float listFactor) {
  HWY_DYNAMIC_DISPATCH(blend)(list, indices.data(), std::ssize(indices), matrix, matrixFactor,
                              listFactor);
}

} // namespace shardc::runtime::simd
#endif
