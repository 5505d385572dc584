#include "runtime/kernels/common/update_step.h"

#include "ir/ops/optimizer.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace shardc::runtime::cpu {

using simd::Rule;

/// All of a rule's step that is the same at every step.
static simd::UpdateStep fixedPartOf(const ir::OpView &op, Rule rule) {
  if (op.op.is(ir::kAccumulate))
    return {.rate = -1, .extras = {.shrink = static_cast<float>(1 - op.get<double>("decay"))}};
  const auto setting = [&](std::string_view key) {
    return static_cast<float>(op.get<double>(key));
  };
  simd::UpdateStep step{.rule = rule,
                        .weightDecay = setting("weight_decay"),
                        .extras = {.clipLow = setting("clip_low"),
                                   .clipHigh = setting("clip_high"),
                                   .l1Decay = setting("l1_decay")}};
  if (rule == Rule::Momentum) {
    step.keep1 = setting("momentum");
    step.extras.nesterov = op.get<int64_t>("nesterov") != 0;
  } else if (rule == Rule::Adagrad) {
    step.epsilon = setting("epsilon");
    step.extras.initialSum = setting("initial_sum");
  } else if (rule == Rule::Ftrl || rule == Rule::RowwiseAdagrad) {
    step.epsilon = setting("epsilon");
  } else if (rule == Rule::Adam) {
    step.epsilon = setting("epsilon");
    step.keep1 = setting("beta1");
    step.take1 = static_cast<float>(1 - op.get<double>("beta1"));
    step.keep2 = setting("beta2");
    step.take2 = static_cast<float>(1 - op.get<double>("beta2"));
  }
  return step;
}

UpdateSteps::UpdateSteps(const ir::OpView &op, const KernelState &state, Rule rule)
    : fixed_(fixedPartOf(op, rule)), scalesGradient_(!op.op.is(ir::kAccumulate)) {
  std::map<int64_t, std::vector<size_t>> byAge;
  for (const auto [index, name] : llvm::enumerate(op.get<ir::Strings>("parameters"))) {
    const auto found = state.progress.earlierUpdates.find(name);
    byAge[found == state.progress.earlierUpdates.end() ? 0 : found->second].push_back(index);
  }
  for (auto &[earlier, members] : byAge)
    cohorts_.push_back({.earlierUpdates = earlier, .members = std::move(members)});
}

simd::UpdateStep UpdateSteps::at(const Call &call, const Cohort &cohort) const {
  if (!scalesGradient_)
    return fixed_;
  const auto setting = [&](std::string_view key) { return call.op().get<double>(key); };
  double rate = setting("lr") * *call.operand(ir::kUpdateRateFactor).f32();
  simd::UpdateStep step = fixed_;
  if (step.rule == Rule::Adam) {
    const auto steps =
        static_cast<double>(*call.operand(ir::kUpdateStep).i64() + cohort.earlierUpdates) + 1 +
        setting("steps_ahead");
    step.extras.shrink = static_cast<float>(rate * setting("decoupled_decay"));
    rate /= 1 - std::pow(setting("beta1"), steps);
    step.rootCorrection = static_cast<float>(1 / std::sqrt(1 - std::pow(setting("beta2"), steps)));
  } else if (step.rule == Rule::Ftrl) {
    step.l1 = static_cast<float>(rate * setting("l1"));
    step.l2 = static_cast<float>(rate * setting("l2"));
  }
  step.rate = static_cast<float>(rate);
  return step;
}

} // namespace shardc::runtime::cpu
