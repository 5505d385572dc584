#pragma once

#include "runtime/executor/kernel.h"
#include "runtime/simd/update.h"

namespace shardc::runtime::cpu {

/// Works out the numbers of an update op's rule, for any device.
class UpdateSteps {
public:
  UpdateSteps(const ir::OpView &op, const RoleState &state, simd::Rule rule);

  /// Reads the call's step and rate factor. The gradient's scale is left at 1.
  simd::UpdateStep at(const Call &call) const;
  /// Whether the rule takes a rate and a scale at all.
  bool scalesGradient() const { return scalesGradient_; }

private:
  simd::UpdateStep fixed_;
  bool scalesGradient_;
  int64_t earlierUpdates_;
};

} // namespace shardc::runtime::cpu
