#pragma once

#include "runtime/checkpoint/named_numbers.h"
#include "runtime/executor/executor.h"

#include <map>
#include <optional>

namespace shardc::runtime {

/// Finds the learning rates of a step on trainer 0, whichever role applies them. It runs the plan's
/// own ops for the schedule, so that no formula has a second copy.
class LearningRates {
public:
  explicit LearningRates(const RoleState &role);

  /// Call it for each step, with the progress and all trainers' examples before that step.
  void noteStep(const RunProgress &progress, int64_t examples);
  /// The learning rates of the last step, if there was one. Each is named for the parameters that
  /// share it, and one that all share has the empty name.
  NamedNumbers ofLastStep();

private:
  /// An update op's attribute, and the value of `factors_` that multiplies it.
  using Rate = std::pair<double, ir::ValueId>;

  RoleState state_;
  std::unique_ptr<Device> cpu_;
  ir::Program factors_{.role = ir::Role::Trainer, .phase = ir::phase::kSchedule};
  std::optional<Executor> executor_;
  std::map<std::string, Rate> rates_;
  bool hasStep_ = false;
};

} // namespace shardc::runtime
