#include "runtime/simd/update.h"

#include "runtime/simd/prefetch.h"

#include <array>
#include <cmath>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/simd/update.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "runtime/simd/spans-inl.h"
#include "runtime/simd/vector_math-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace shardc::runtime::simd::HWY_NAMESPACE {

using formula::UpdateStep;

namespace vectorized {
using formula::List;
#include "runtime/kernels/common/formulas/optimizers-inl.h"
} // namespace vectorized

namespace {

constexpr Fetch kFetchToWrite =
    HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3 ? Fetch::Exclusive : Fetch::Shared;

template <typename Formula, bool HasExtras, typename Span>
HWY_INLINE void updateSpan(Span span, const UpdateStep &step, float *weights, int64_t stateStride,
                           const float *gradients) {
  const VectorMath<typename Span::Tag> math{};
  const auto weight = span.load(weights);
  const auto gradient =
      Formula::template regularized<HasExtras>(math, step, span.load(gradients), weight);
  std::array<hn::Vec<typename Span::Tag>, Formula::kStates> state{};
  for (int kind = 0; kind < Formula::kStates; ++kind)
    state[kind] = span.load(weights + (kind + 1) * stateStride);
  const auto updated =
      Formula::template apply<HasExtras>(math, step, gradient, weight, state.data());
  for (int kind = 0; kind < Formula::kStates; ++kind)
    span.store(state[kind], weights + (kind + 1) * stateStride);
  span.store(updated, weights);
}

template <typename Formula, bool HasExtras>
HWY_INLINE void updateEach(const UpdateStep &step, const UpdateTarget &target, float *row,
                           const float *gradients) {
  // Other threads have read a dense parameter since its last update.
  constexpr int64_t kFloatsAhead = 1024;
  forEachSpan(target.width, [&](auto span, int64_t i) HWY_ATTR {
    if (i + kFloatsAhead < target.width)
      prefetch<kFetchToWrite>(row + i + kFloatsAhead);
    updateSpan<Formula, HasExtras>(span, step, row + i, target.stateStride, gradients + i);
  });
}

// A row is never split, so its sum is always taken in the same order.
template <typename Formula, bool HasExtras>
HWY_INLINE void updateRowwise(UpdateStep step, const UpdateTarget &target, float *row,
                              const float *gradients) {
  float squares = 0;
  forEachVector(target.width, [&](auto tag, int64_t i) HWY_ATTR {
    const auto gradient = Formula::template regularized<HasExtras>(
        VectorMath<decltype(tag)>(), step, hn::LoadU(tag, gradients + i), hn::LoadU(tag, row + i));
    squares += hn::GetLane(hn::SumOfLanes(tag, gradient * gradient));
  });
  step.learningRate = Formula::advanceRow(step, squares / static_cast<float>(target.width),
                                          row[target.stateStride]);
  updateEach<Formula, HasExtras>(step, target, row, gradients);
}

/// Calls `update(row, gradients)` for each row.
template <typename Update>
HWY_INLINE void forEachRow(const UpdateTarget &target, const int64_t *indices, int64_t count,
                           const float *gradients, const Update &update) {
  // A masked access waits for the cache lines of its idle lanes too.
  const int64_t idleLanes = target.width > 1 ? (kLanes - target.width % kLanes) % kLanes : 0;
  const int64_t reach = target.rowStride + idleLanes;
  for (int64_t index = 0; index < count; ++index, gradients += target.width) {
    prefetchAhead<kFetchToWrite>(target.weights, target.rowStride, reach, indices, index, count);
    if (indices[index] >= 0)
      update(target.weights + indices[index] * target.rowStride, gradients);
  }
}

template <typename Formula, bool HasExtras>
HWY_FLATTEN void updateWith(UpdateStep step, UpdateTarget target, const int64_t *indices,
                            int64_t count, const float *gradients) {
  const auto inOneSpan = [&](auto span) HWY_ATTR {
    forEachRow(target, indices, count, gradients, [&](float *row, const float *own) HWY_ATTR {
      updateSpan<Formula, HasExtras>(span, step, row, target.stateStride, own);
    });
  };
  // Narrow rows get loops with no loop inside. A root and a division take longer in a wide vector,
  // however few of its lanes count.
  if constexpr (Formula::kIsRowwise)
    forEachRow(target, indices, count, gradients, [&](float *row, const float *own) HWY_ATTR {
      updateRowwise<Formula, HasExtras>(step, target, row, own);
    });
  else if (target.width == 1)
    inOneSpan(WholeSpan<hn::CappedTag<float, 1>>());
  else if (target.width == kLanes)
    inOneSpan(WholeSpan<>());
  else
    forEachRow(target, indices, count, gradients, [&](float *row, const float *own) HWY_ATTR {
      updateEach<Formula, HasExtras>(step, target, row, own);
    });
}

template <bool HasExtras, typename... Formulas>
constexpr auto updateLoopsOf(formula::List<Formulas...>) {
  return std::array{updateWith<Formulas, HasExtras>...};
}
constexpr auto kPlainLoops = updateLoopsOf<false>(vectorized::OptimizerFormulas());
constexpr auto kLoopsWithExtras = updateLoopsOf<true>(vectorized::OptimizerFormulas());

void updateAny(int32_t optimizer, const UpdateStep &step, const UpdateTarget &target,
               const int64_t *indices, int64_t count, const float *gradients) {
  const auto &loops = step.extras.any() ? kLoopsWithExtras : kPlainLoops;
  loops[optimizer](step, target, indices, count, gradients);
}

} // namespace
} // namespace shardc::runtime::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shardc::runtime::simd {

HWY_EXPORT(updateAny);

void updateRows(int32_t optimizer, const formula::UpdateStep &step, const UpdateTarget &target,
                llvm::ArrayRef<int64_t> indices, const float *gradients) {
  HWY_DYNAMIC_DISPATCH(updateAny)(optimizer, step, target, indices.data(), std::ssize(indices),
                                  gradients);
}

} // namespace shardc::runtime::simd
#endif
