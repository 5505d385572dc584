#pragma once

#include "runtime/executor/kernel.h"
#include "runtime/kernels/common/formulas/optimizers.h"

namespace shardc::runtime {

/// What an optimizer's formula reads to prepare one step.
struct UpdateInputs {
  const Call &call;
  /// How many updates the parameters' state has seen.
  double updatesBefore;

  double setting(std::string_view key) const { return call.op().get<double>(key); }
  float rounded(std::string_view key) const { return static_cast<float>(setting(key)); }
  bool flag(std::string_view key) const { return call.op().get<int64_t>(key) != 0; }
  /// `lr` times the schedule's factor.
  double learningRate() const;
};

/// Works out the numbers of each step of an update op, for any device.
class UpdateSteps {
public:
  UpdateSteps(const ir::OpView &op, const KernelState &state);

  /// The index of the op's formula.
  int32_t optimizer() const { return optimizer_; }
  /// Whether the op uses its gradient scale.
  bool scalesGradient() const { return scalesGradient_; }

  /// Parameters that take the same numbers, since their state is equally old.
  struct Cohort {
    int64_t earlierUpdates = 0;
    /// Indices into the op's `parameters`.
    std::vector<size_t> members;
  };
  const std::vector<Cohort> &cohorts() const { return cohorts_; }

  /// Reads the call's step and learning rate factor. The gradient's scale is left at 1.
  formula::UpdateStep at(const Call &call, const Cohort &cohort) const;

private:
  int32_t optimizer_ = 0;
  bool scalesGradient_ = true;
  formula::UpdateStep (*prepare_)(const UpdateInputs &) = nullptr;
  std::vector<Cohort> cohorts_;
};

} // namespace shardc::runtime
