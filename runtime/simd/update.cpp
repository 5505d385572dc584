#include "runtime/simd/update.h"

#include <array>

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

template <Rule Kind, bool HasExtras>
void updateWith(UpdateStep step, UpdateTarget target, const int64_t *indices, int64_t count,
                const float *gradients) {
  for (int64_t index = 0; index < count; ++index, gradients += target.width) {
    prefetchAhead(target.weights, target.rowStride, target.rowStride, indices, index, count);
    float *row = target.weights + indices[index] * target.rowStride;
    forEachVector(target.width, [&](auto tag, int64_t i) HWY_ATTR {
      auto weight = hn::LoadU(tag, row + i);
      auto scaled = hn::Mul(hn::LoadU(tag, gradients + i), hn::Set(tag, step.gradientScale));
      if constexpr (HasExtras)
        scaled = clipAndAddL1(tag, step.extras, scaled, weight);
      const auto gradient = hn::MulAdd(hn::Set(tag, step.weightDecay), weight, scaled);
      float *state = row + i + target.stateStride;
      const auto change =
          direction<Kind, HasExtras>(tag, step, gradient, state, state + target.stateStride);
      if constexpr (HasExtras)
        weight = hn::NegMulAdd(hn::Set(tag, step.extras.shrink), weight, weight);
      hn::StoreU(hn::NegMulAdd(hn::Set(tag, step.rate), change, weight), tag, row + i);
    });
  }
}

template <bool HasExtras>
constexpr std::array kLoops{updateWith<Rule::Sgd, HasExtras>, updateWith<Rule::Momentum, HasExtras>,
                            updateWith<Rule::Adagrad, HasExtras>,
                            updateWith<Rule::Adam, HasExtras>};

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
