#include "runtime/simd/update.h"

#include <array>
#include <cmath>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/simd/update.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include "runtime/simd/lanes-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace shardc::runtime::simd::HWY_NAMESPACE {
namespace {

/// state = keep * state + fresh. State that decays with no gradient is cut to zero before it turns
/// subnormal, which some processors compute a hundred times slower.
template <typename Tag, typename V> HWY_INLINE V decay(Tag tag, float *state, float keep, V fresh) {
  constexpr float kNegligible = 1e-34F;
  const V sum = hn::MulAdd(hn::Set(tag, keep), hn::LoadU(tag, state), fresh);
  const V kept = hn::IfThenZeroElse(hn::Lt(hn::Abs(sum), hn::Set(tag, kNegligible)), sum);
  hn::StoreU(kept, tag, state);
  return kept;
}

/// Advances the rule's state, and gives what the rate then multiplies.
template <Rule Kind, bool HasExtras, typename Tag, typename V>
HWY_INLINE V direction(Tag tag, const UpdateStep &step, V gradient, float *state1, float *state2) {
  const V epsilon = hn::Set(tag, step.epsilon);
  if constexpr (Kind == Rule::Sgd) {
    return gradient;
  } else if constexpr (Kind == Rule::Momentum) {
    const V velocity = decay(tag, state1, step.keep1, gradient);
    if (HasExtras && step.extras.nesterov)
      return hn::MulAdd(hn::Set(tag, step.keep1), velocity, gradient);
    return velocity;
  } else if constexpr (Kind == Rule::Adagrad) {
    V sum = hn::MulAdd(gradient, gradient, hn::LoadU(tag, state1));
    hn::StoreU(sum, tag, state1);
    if constexpr (HasExtras)
      sum = hn::Add(sum, hn::Set(tag, step.extras.initialSum));
    return hn::Div(gradient, hn::Add(hn::Sqrt(sum), epsilon));
  } else {
    const V square = hn::Mul(gradient, gradient);
    const V mean = decay(tag, state1, step.keep1, hn::Mul(hn::Set(tag, step.take1), gradient));
    const V power = decay(tag, state2, step.keep2, hn::Mul(hn::Set(tag, step.take2), square));
    return hn::Div(mean, hn::MulAdd(hn::Sqrt(power), hn::Set(tag, step.rootCorrection), epsilon));
  }
}

/// Compares rather than takes Min and Max, so that a NaN stays one and is reported.
template <typename Tag, typename V>
HWY_INLINE V clipAndAddL1(Tag tag, const UpdateExtras &extras, V gradient, V weight) {
  const V low = hn::Set(tag, extras.clipLow), high = hn::Set(tag, extras.clipHigh);
  gradient = hn::IfThenElse(hn::Lt(gradient, low), low, gradient);
  gradient = hn::IfThenElse(hn::Gt(gradient, high), high, gradient);
  const V pull = hn::Mul(hn::Set(tag, extras.l1Decay), hn::CopySign(hn::Set(tag, 1), weight));
  return hn::Add(gradient, hn::IfThenZeroElse(hn::Eq(weight, hn::Zero(tag)), pull));
}

/// What a rule takes for the gradient.
template <bool HasExtras, typename Tag, typename V>
HWY_INLINE V regularized(Tag tag, const UpdateStep &step, const float *gradient, V weight) {
  V scaled = hn::Mul(hn::LoadU(tag, gradient), hn::Set(tag, step.gradientScale));
  if constexpr (HasExtras)
    scaled = clipAndAddL1(tag, step.extras, scaled, weight);
  return hn::MulAdd(hn::Set(tag, step.weightDecay), weight, scaled);
}

/// Advances FTRL's state, and gives the new weight. Its linear term is kept times the rate, so that
/// a schedule neither rescales the weights nor divides by zero.
template <typename Tag, typename V>
HWY_INLINE V followTheLeader(Tag tag, const UpdateStep &step, V gradient, V weight, float *squares,
                             float *linear) {
  const V zero = hn::Zero(tag);
  const auto rootOf = [&](V sum) HWY_ATTR {
    return hn::IfThenZeroElse(hn::Eq(sum, zero),
                              hn::Add(hn::Sqrt(sum), hn::Set(tag, step.epsilon)));
  };
  const V before = hn::LoadU(tag, squares), after = hn::MulAdd(gradient, gradient, before);
  const V root = rootOf(after);
  const auto isUnseen = hn::Eq(after, zero);
  const V moved =
      hn::NegMulAdd(hn::Sub(root, rootOf(before)), weight,
                    hn::MulAdd(hn::Set(tag, step.rate), gradient, hn::LoadU(tag, linear)));
  const V sum = hn::IfThenElse(isUnseen, hn::LoadU(tag, linear), moved);
  hn::StoreU(after, tag, squares);
  hn::StoreU(sum, tag, linear);
  const V l1 = hn::Set(tag, step.l1);
  const V shrunk =
      hn::Div(hn::Sub(hn::CopySign(l1, sum), sum), hn::Add(root, hn::Set(tag, step.l2)));
  return hn::IfThenElse(isUnseen, weight, hn::IfThenZeroElse(hn::Le(hn::Abs(sum), l1), shrunk));
}

template <Rule Kind, bool HasExtras>
HWY_INLINE void updateEach(const UpdateStep &step, const UpdateTarget &target, float *row,
                           const float *gradients) {
  forEachVector(target.width, [&](auto tag, int64_t i) HWY_ATTR {
    auto weight = hn::LoadU(tag, row + i);
    const auto gradient = regularized<HasExtras>(tag, step, gradients + i, weight);
    float *state1 = row + i + target.stateStride, *state2 = state1 + target.stateStride;
    if constexpr (Kind == Rule::Ftrl) {
      hn::StoreU(followTheLeader(tag, step, gradient, weight, state1, state2), tag, row + i);
    } else {
      const auto change = direction<Kind, HasExtras>(tag, step, gradient, state1, state2);
      if constexpr (HasExtras)
        weight = hn::NegMulAdd(hn::Set(tag, step.extras.shrink), weight, weight);
      hn::StoreU(hn::NegMulAdd(hn::Set(tag, step.rate), change, weight), tag, row + i);
    }
  });
}

// A row is never cut, so its sum is always taken in the same order.
template <bool HasExtras>
HWY_INLINE void updateRowwise(const UpdateStep &step, const UpdateTarget &target, float *row,
                              const float *gradients) {
  float squares = 0;
  forEachVector(target.width, [&](auto tag, int64_t i) HWY_ATTR {
    const auto gradient = regularized<HasExtras>(tag, step, gradients + i, hn::LoadU(tag, row + i));
    squares += hn::GetLane(hn::SumOfLanes(tag, hn::Mul(gradient, gradient)));
  });
  float &sum = row[target.stateStride];
  sum += squares / static_cast<float>(target.width);
  const float rate = step.rate / (std::sqrt(sum) + step.epsilon);
  forEachVector(target.width, [&](auto tag, int64_t i) HWY_ATTR {
    const auto weight = hn::LoadU(tag, row + i);
    const auto gradient = regularized<HasExtras>(tag, step, gradients + i, weight);
    hn::StoreU(hn::NegMulAdd(hn::Set(tag, rate), gradient, weight), tag, row + i);
  });
}

template <Rule Kind, bool HasExtras>
void updateWith(UpdateStep step, UpdateTarget target, const int64_t *indices, int64_t count,
                const float *gradients) {
  for (int64_t index = 0; index < count; ++index, gradients += target.width) {
    prefetchAhead(target.weights, target.rowStride, target.rowStride, indices, index, count);
    if (indices[index] < 0)
      continue;
    float *row = target.weights + indices[index] * target.rowStride;
    if constexpr (Kind == Rule::RowwiseAdagrad)
      updateRowwise<HasExtras>(step, target, row, gradients);
    else
      updateEach<Kind, HasExtras>(step, target, row, gradients);
  }
}

template <bool HasExtras>
constexpr std::array kLoops{
    updateWith<Rule::Sgd, HasExtras>,     updateWith<Rule::Momentum, HasExtras>,
    updateWith<Rule::Adagrad, HasExtras>, updateWith<Rule::Adam, HasExtras>,
    updateWith<Rule::Ftrl, HasExtras>,    updateWith<Rule::RowwiseAdagrad, HasExtras>};

void updateAny(const UpdateStep &step, const UpdateTarget &target, const int64_t *indices,
               int64_t count, const float *gradients) {
  const auto &loops = step.extras == UpdateExtras{} ? kLoops<false> : kLoops<true>;
  loops[static_cast<size_t>(step.rule)](step, target, indices, count, gradients);
}

} // namespace
} // namespace shardc::runtime::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shardc::runtime::simd {

HWY_EXPORT(updateAny);

void updateRows(const UpdateStep &step, const UpdateTarget &target, llvm::ArrayRef<int64_t> indices,
                const float *gradients) {
  HWY_DYNAMIC_DISPATCH(updateAny)(step, target, indices.data(), std::ssize(indices), gradients);
}

} // namespace shardc::runtime::simd
#endif
