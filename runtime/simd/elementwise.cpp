#include "runtime/simd/elementwise.h"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/simd/elementwise.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <hwy/contrib/math/math-inl.h>
#include "runtime/simd/lanes-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace shardc::runtime::simd::HWY_NAMESPACE {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

// Highway's functions hold only inside their ranges, and a NaN must reach the loss to be reported.
template <typename Tag, typename V> HWY_INLINE V fullExp(Tag tag, V x) {
  const V bounded = hn::Min(hn::Max(x, hn::Set(tag, -105.0F)), hn::Set(tag, 89.0F));
  return hn::IfThenElse(hn::IsNaN(x), x, hn::Exp(tag, bounded));
}

template <typename Tag, typename V> HWY_INLINE V fullLog(Tag tag, V x) {
  const V outside =
      hn::IfThenElse(hn::Eq(x, hn::Zero(tag)), hn::Set(tag, -kInfinity), hn::Set(tag, kNan));
  const V positive = hn::IfThenElse(hn::IsInf(x), x, hn::Log(tag, x));
  return hn::IfThenElse(hn::Gt(x, hn::Zero(tag)), positive, outside);
}

template <Unary Function, typename Tag, typename V> HWY_INLINE V apply(Tag tag, V x) {
  const V one = hn::Set(tag, 1.0F);
  if constexpr (Function == Unary::Neg)
    return hn::Neg(x);
  else if constexpr (Function == Unary::Exp)
    return fullExp(tag, x);
  else if constexpr (Function == Unary::Log)
    return fullLog(tag, x);
  else if constexpr (Function == Unary::Sqrt)
    return hn::Sqrt(x);
  else if constexpr (Function == Unary::Relu)
    return hn::IfThenZeroElse(hn::Lt(x, hn::Zero(tag)), x);
  else if constexpr (Function == Unary::Sigmoid)
    return hn::Div(one, hn::Add(one, fullExp(tag, hn::Neg(x))));
  else if constexpr (Function == Unary::Abs)
    return hn::Abs(x);
  else if constexpr (Function == Unary::Floor)
    return hn::Floor(x);
  else
    return hn::IfThenElse(hn::IsNaN(x), x, hn::Tanh(tag, x));
}

template <Binary Function, typename Tag, typename V> HWY_INLINE V apply(Tag tag, V a, V b) {
  const V one = hn::Set(tag, 1.0F);
  if constexpr (Function == Binary::First)
    return a;
  else if constexpr (Function == Binary::Add)
    return hn::Add(a, b);
  else if constexpr (Function == Binary::Sub)
    return hn::Sub(a, b);
  else if constexpr (Function == Binary::Mul)
    return hn::Mul(a, b);
  else if constexpr (Function == Binary::Div)
    return hn::Div(a, b);
  else if constexpr (Function == Binary::Min)
    return hn::IfThenElse(hn::Or(hn::Lt(a, b), hn::IsNaN(a)), a, b);
  else if constexpr (Function == Binary::Max)
    return hn::IfThenElse(hn::Or(hn::Gt(a, b), hn::IsNaN(a)), a, b);
  else if constexpr (Function == Binary::Less)
    return hn::IfThenElseZero(hn::Lt(a, b), one);
  else if constexpr (Function == Binary::Equal)
    return hn::IfThenElseZero(hn::Eq(a, b), one);
  else if constexpr (Function == Binary::ReluGrad)
    return hn::IfThenElseZero(hn::Gt(b, hn::Zero(tag)), a);
  else if constexpr (Function == Binary::SigmoidGrad)
    return hn::Mul(a, hn::Mul(b, hn::Sub(one, b)));
  else
    return hn::Mul(a, hn::NegMulAdd(b, b, one));
}

template <Unary Function> void mapWith(const float *x, float *out, int64_t count) {
  forEachVector(count, [=](auto tag, int64_t i) HWY_ATTR {
    hn::StoreU(apply<Function>(tag, hn::LoadU(tag, x + i)), tag, out + i);
  });
}

void mapAny(Unary function, const float *x, float *out, int64_t count) {
  constexpr std::array kLoops{mapWith<Unary::Neg>,  mapWith<Unary::Exp>,  mapWith<Unary::Log>,
                              mapWith<Unary::Sqrt>, mapWith<Unary::Relu>, mapWith<Unary::Sigmoid>,
                              mapWith<Unary::Tanh>, mapWith<Unary::Abs>,  mapWith<Unary::Floor>};
  kLoops[static_cast<size_t>(function)](x, out, count);
}

template <Binary Function, bool RepeatsA, bool RepeatsB>
void combineRows(Plane a, Plane b, float *out, int64_t rows, int64_t columns) {
  // Rows of an embedding are often one vector, where a loop over it would be most of the cost.
  const hn::ScalableTag<float> whole;
  const bool isOneVector = !RepeatsA && !RepeatsB && std::cmp_equal(columns, hn::Lanes(whole));
  if (isOneVector) {
    for (; rows > 0; --rows, a.data += a.rowStride, b.data += b.rowStride, out += columns)
      hn::StoreU(apply<Function>(whole, hn::LoadU(whole, a.data), hn::LoadU(whole, b.data)), whole,
                 out);
    return;
  }
  for (; rows > 0; --rows, a.data += a.rowStride, b.data += b.rowStride, out += columns)
    forEachVector(columns, [=](auto tag, int64_t i) HWY_ATTR {
      const auto left = RepeatsA ? hn::Set(tag, *a.data) : hn::LoadU(tag, a.data + i);
      const auto right = RepeatsB ? hn::Set(tag, *b.data) : hn::LoadU(tag, b.data + i);
      hn::StoreU(apply<Function>(tag, left, right), tag, out + i);
    });
}

template <Binary Function>
void combineWith(const Plane &a, const Plane &b, float *out, int64_t rows, int64_t columns) {
  constexpr std::array kLoops{combineRows<Function, true, true>, combineRows<Function, true, false>,
                              combineRows<Function, false, true>,
                              combineRows<Function, false, false>};
  kLoops[2 * a.columnStride + b.columnStride](a, b, out, rows, columns);
}

void combineAny(Binary function, const Plane &a, const Plane &b, float *out, int64_t rows,
                int64_t columns) {
  constexpr std::array kLoops{combineWith<Binary::First>,    combineWith<Binary::Add>,
                              combineWith<Binary::Sub>,      combineWith<Binary::Mul>,
                              combineWith<Binary::Div>,      combineWith<Binary::Min>,
                              combineWith<Binary::Max>,      combineWith<Binary::Less>,
                              combineWith<Binary::ReluGrad>, combineWith<Binary::SigmoidGrad>,
                              combineWith<Binary::TanhGrad>, combineWith<Binary::Equal>};
  kLoops[static_cast<size_t>(function)](a, b, out, rows, columns);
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

void map(Unary function, const float *x, float *out, int64_t count) {
  HWY_DYNAMIC_DISPATCH(mapAny)(function, x, out, count);
}

void combine(Binary function, const Plane &a, const Plane &b, float *out, int64_t rows,
             int64_t columns) {
  HWY_DYNAMIC_DISPATCH(combineAny)(function, a, b, out, rows, columns);
}

void sumMiddle(const float *x, float *out, int64_t outer, int64_t count, int64_t inner) {
  HWY_DYNAMIC_DISPATCH(sumMiddleAny)(x, out, outer, count, inner);
}

} // namespace shardc::runtime::simd
#endif
