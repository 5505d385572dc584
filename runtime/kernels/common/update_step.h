#pragma once

#include "runtime/executor/kernel.h"
#include "runtime/simd/update.h"

namespace shardc::runtime::cpu {

/// Works out the numbers of an update op's rule, for any device.
class UpdateSteps {
public:
  UpdateSteps(const ir::OpView &op, const KernelState &state, simd::Rule rule);

  /// Those of the op's parameters that take the same numbers, since their state is equally old.
  struct Cohort {
    int64_t earlierUpdates = 0;
    /// Places in the op's `parameters`.
    std::vector<size_t> members;
  };
  const std::vector<Cohort> &cohorts() const { return cohorts_; }

  /// Reads the call's step and rate factor. The gradient's scale is left at 1.
  simd::UpdateStep at(const Call &call, const Cohort &cohort) const;
  /// Whether the rule takes a rate and a scale at all.
  bool scalesGradient() const { return scalesGradient_; }

private:
  simd::UpdateStep fixed_;
  bool scalesGradient_;
  std::vector<Cohort> cohorts_;
};

} // namespace shardc::runtime::cpu
