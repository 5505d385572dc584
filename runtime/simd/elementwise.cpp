#include "runtime/simd/elementwise.h"

#include <algorithm>
#include <array>
#include <utility>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/simd/elementwise.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "runtime/simd/vector_math-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace shardc::runtime::simd::HWY_NAMESPACE {

namespace vectorized {
using formula::AttributeValues, formula::List;
#include "runtime/kernels/common/formulas/elementwise-inl.h"
} // namespace vectorized

namespace {

template <typename Formula>
void mapWith(const float *x, float *out, int64_t count, formula::AttributeValues attributes) {
  forEachVector(count, [=](auto tag, int64_t i) HWY_ATTR {
    const auto in = hn::LoadU(tag, x + i);
    hn::StoreU(vectorized::evaluate<Formula>(VectorMath<decltype(tag)>(), attributes, in, in, in),
               tag, out + i);
  });
}

template <typename Formula, bool RepeatsA, bool RepeatsB>
void combineRows(Plane a, Plane b, float *out, int64_t rows, int64_t columns) {
  // Rows of an embedding are often one vector, where a loop over it would be most of the cost.
  const hn::ScalableTag<float> whole;
  const bool isOneVector = !RepeatsA && !RepeatsB && std::cmp_equal(columns, hn::Lanes(whole));
  if (isOneVector) {
    const VectorMath<hn::ScalableTag<float>> math{};
    for (; rows > 0; --rows, a.data += a.rowStride, b.data += b.rowStride, out += columns)
      hn::StoreU(Formula::apply(math, hn::LoadU(whole, a.data), hn::LoadU(whole, b.data)), whole,
                 out);
    return;
  }
  for (; rows > 0; --rows, a.data += a.rowStride, b.data += b.rowStride, out += columns)
    forEachVector(columns, [=](auto tag, int64_t i) HWY_ATTR {
      const auto left = RepeatsA ? hn::Set(tag, *a.data) : hn::LoadU(tag, a.data + i);
      const auto right = RepeatsB ? hn::Set(tag, *b.data) : hn::LoadU(tag, b.data + i);
      hn::StoreU(Formula::apply(VectorMath<decltype(tag)>(), left, right), tag, out + i);
    });
}

template <typename Formula>
void combineWith(const Plane &a, const Plane &b, float *out, int64_t rows, int64_t columns) {
  constexpr std::array kLoops{combineRows<Formula, true, true>, combineRows<Formula, true, false>,
                              combineRows<Formula, false, true>,
                              combineRows<Formula, false, false>};
  kLoops[2 * a.columnStride + b.columnStride](a, b, out, rows, columns);
}

/// The loop that suits a formula's operands. The other is null.
struct Loop {
  void (*map)(const float *, float *, int64_t, formula::AttributeValues);
  void (*combine)(const Plane &, const Plane &, float *, int64_t, int64_t);
};

template <typename Formula> constexpr Loop loopOf() {
  if constexpr (Formula::kOperands == 1)
    return {.map = mapWith<Formula>};
  else if constexpr (Formula::kOperands == 2 && !Formula::kIsLoss)
    return {.combine = combineWith<Formula>};
  else
    return {};
}

template <typename... Formulas> constexpr auto loopsOf(formula::List<Formulas...>) {
  return std::array{loopOf<Formulas>()...};
}
constexpr auto kFormulaLoops = loopsOf(vectorized::ElementwiseFormulas());

void mapAny(int32_t index, const float *x, float *out, int64_t count,
            const formula::AttributeValues &attributes) {
  kFormulaLoops[index].map(x, out, count, attributes);
}

void combineAny(int32_t index, const Plane &a, const Plane &b, float *out, int64_t rows,
                int64_t columns) {
  kFormulaLoops[index].combine(a, b, out, rows, columns);
}

float sumAll(const float *x, int64_t count) {
  // Halving keeps the rounding error of a long sum small.
  constexpr int64_t kMostInOneRun = 1024;
  if (count > kMostInOneRun)
    return sumAll(x, count / 2) + sumAll(x + count / 2, count - count / 2);
  const hn::CappedTag<float, 8> tag;
  const auto lanes = static_cast<int64_t>(hn::Lanes(tag));
  auto sums = hn::Zero(tag);
  int64_t index = 0;
  for (; index + lanes <= count; index += lanes)
    sums = hn::Add(sums, hn::LoadU(tag, x + index));
  float sum = hn::GetLane(hn::SumOfLanes(tag, sums));
  for (; index < count; ++index)
    sum += x[index];
  return sum;
}

void sumColumns(const float *x, float *out, int64_t count, int64_t inner) {
  // A block of rows stays in the cache while each column of vectors walks down it.
  constexpr int64_t kBlockRows = 32;
  forEachVector(inner,
                [=](auto tag, int64_t i) HWY_ATTR { hn::StoreU(hn::Zero(tag), tag, out + i); });
  for (int64_t first = 0; first < count; first += kBlockRows)
    forEachVector(inner, [=](auto tag, int64_t i) HWY_ATTR {
      auto sum = hn::Zero(tag);
      const int64_t end = std::min(count, first + kBlockRows);
#pragma GCC unroll 4
      for (int64_t row = first; row < end; ++row)
        sum = hn::Add(sum, hn::LoadU(tag, x + row * inner + i));
      hn::StoreU(hn::Add(sum, hn::LoadU(tag, out + i)), tag, out + i);
    });
}

void sumMiddleAny(const float *x, float *out, int64_t outer, int64_t count, int64_t inner) {
  for (; outer > 0; --outer, x += count * inner, out += inner) {
    if (inner == 1)
      *out = sumAll(x, count);
    else
      sumColumns(x, out, count, inner);
  }
}

} // namespace
} // namespace shardc::runtime::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shardc::runtime::simd {

HWY_EXPORT(mapAny);
HWY_EXPORT(combineAny);
HWY_EXPORT(sumMiddleAny);

void map(int32_t index, const float *x, float *out, int64_t count,
         const formula::AttributeValues &attributes) {
  HWY_DYNAMIC_DISPATCH(mapAny)(index, x, out, count, attributes);
}

void combine(int32_t index, const Plane &a, const Plane &b, float *out, int64_t rows,
             int64_t columns) {
  HWY_DYNAMIC_DISPATCH(combineAny)(index, a, b, out, rows, columns);
}

void sumMiddle(const float *x, float *out, int64_t outer, int64_t count, int64_t inner) {
  HWY_DYNAMIC_DISPATCH(sumMiddleAny)(x, out, outer, count, inner);
}

} // namespace shardc::runtime::simd
#endif
