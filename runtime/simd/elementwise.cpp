#include "runtime/simd/elementwise.h"

#include <algorithm>
#include <array>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/simd/elementwise.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "runtime/simd/spans-inl.h"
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
HWY_FLATTEN void mapWith(const float *x, float *out, int64_t count,
                         formula::AttributeValues attributes) {
  forEachSpan(count, [=]<typename Span>(Span span, int64_t i) HWY_ATTR {
    const auto in = span.load(x + i);
    span.store(
        vectorized::evaluate<Formula>(VectorMath<typename Span::Tag>(), attributes, in, in, in),
        out + i);
  });
}

template <typename Formula, bool RepeatsA, bool RepeatsB>
HWY_FLATTEN void combineRows(const float *a, int64_t aStride, const float *b, int64_t bStride,
                             float *out, int64_t rows, int64_t columns) {
  const auto combineSpan = [&]<typename Span>(Span span, int64_t i) HWY_ATTR {
    const typename Span::Tag tag;
    const auto left = RepeatsA ? hn::Set(tag, *a) : span.load(a + i);
    const auto right = RepeatsB ? hn::Set(tag, *b) : span.load(b + i);
    span.store(Formula::apply(VectorMath<typename Span::Tag>(), left, right), out + i);
  };
  // Rows of an embedding are often one vector, where a loop over it would be most of the cost.
  if (!RepeatsA && !RepeatsB && columns == kLanes)
    for (; rows > 0; --rows, a += aStride, b += bStride, out += columns)
      combineSpan(WholeSpan<>(), 0);
  for (; rows > 0; --rows, a += aStride, b += bStride, out += columns)
    forEachSpan(columns, combineSpan);
}

template <typename Formula>
void combineWith(const Plane &a, const Plane &b, float *out, int64_t rows, int64_t columns,
                 int64_t planes) {
  constexpr std::array kLoops{combineRows<Formula, true, true>, combineRows<Formula, true, false>,
                              combineRows<Formula, false, true>,
                              combineRows<Formula, false, false>};
  const auto loop = kLoops[2 * a.columnStride + b.columnStride];
  for (int64_t plane = 0; plane < planes; ++plane)
    loop(a.data + plane * a.planeStride, a.rowStride, b.data + plane * b.planeStride, b.rowStride,
         out + plane * rows * columns, rows, columns);
}

/// The loop that suits a formula's operands. The other is null.
struct Loop {
  void (*map)(const float *, float *, int64_t, formula::AttributeValues);
  void (*combine)(const Plane &, const Plane &, float *, int64_t, int64_t, int64_t);
};

template <typename Formula> constexpr Loop loopOf() {
  if constexpr (Formula::kOperands == 1)
    return {.map = mapWith<Formula>};
  else if constexpr (Formula::kOperands == 2)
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
                int64_t columns, int64_t planes) {
  kFormulaLoops[index].combine(a, b, out, rows, columns, planes);
}

HWY_INLINE float sumShort(const float *x, int64_t count) {
  return hn::GetLane(
      sumOver(count, [=](auto span, int64_t i) HWY_ATTR { return span.load(x + i); }));
}

// Halving keeps the rounding error of a long sum small.
constexpr int64_t kMostInOneRun = 1024;
HWY_NOINLINE float sumLong(const float *x, int64_t count) {
  if (count <= kMostInOneRun)
    return sumShort(x, count);
  return sumLong(x, count / 2) + sumLong(x + count / 2, count - count / 2);
}

HWY_INLINE void sumColumns(const float *x, int64_t stride, float *out, int64_t count,
                           int64_t width) {
  // A block of rows stays in the cache while each column of vectors walks down it.
  constexpr int64_t kBlockRows = 32;
  int64_t first = 0;
  do {
    const int64_t end = std::min(count, first + kBlockRows);
    forEachSpan(width, [=]<typename Span>(Span span, int64_t i) HWY_ATTR {
      auto sum = hn::Zero(typename Span::Tag());
#pragma GCC unroll 4
      for (int64_t row = first; row < end; ++row)
        sum = hn::Add(sum, span.load(x + row * stride + i));
      span.store(first == 0 ? sum : hn::Add(sum, span.load(out + i)), out + i);
    });
    first = end;
  } while (first < count);
}

HWY_FLATTEN void sumRowsAny(const float *x, int64_t stride, float *out, int64_t count,
                            int64_t width) {
  sumColumns(x, stride, out, count, width);
}

HWY_FLATTEN void sumMiddleAny(const float *x, float *out, int64_t outer, int64_t count,
                              int64_t inner) {
  for (; outer > 0; --outer, x += count * inner, out += inner) {
    if (inner != 1)
      sumColumns(x, inner, out, count, inner);
    else
      *out = count <= kMostInOneRun ? sumShort(x, count) : sumLong(x, count);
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
HWY_EXPORT(sumRowsAny);

void map(int32_t index, const float *x, float *out, int64_t count,
         const formula::AttributeValues &attributes) {
  HWY_DYNAMIC_DISPATCH(mapAny)(index, x, out, count, attributes);
}

void combine(int32_t index, const Plane &a, const Plane &b, float *out, int64_t rows,
             int64_t columns, int64_t planes) {
  HWY_DYNAMIC_DISPATCH(combineAny)(index, a, b, out, rows, columns, planes);
}

void sumRows(const float *x, int64_t stride, float *out, int64_t count, int64_t width) {
  HWY_DYNAMIC_DISPATCH(sumRowsAny)(x, stride, out, count, width);
}

void sumMiddle(const float *x, float *out, int64_t outer, int64_t count, int64_t inner) {
  HWY_DYNAMIC_DISPATCH(sumMiddleAny)(x, out, outer, count, inner);
}

} // namespace shardc::runtime::simd
#endif
