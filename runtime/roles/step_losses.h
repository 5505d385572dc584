#pragma once

#include "runtime/executor/executor.h"

#include <deque>
#include <vector>

namespace shardc::runtime {

/// Adds up the losses of a trainer's steps. A device that runs ahead is waited for only in `take`.
/// Both calls throw, naming the step, for a loss that is not finite.
class StepLosses {
public:
  StepLosses(Executor &step, const RoleState &state) : step_(step), state_(state) {}

  /// Call it after each run of the step.
  void add();
  /// The sum over this trainer's examples since the last call.
  double take();

private:
  struct Pending {
    int64_t step = 0;
    std::vector<float> values;
  };

  void settle();

  Executor &step_;
  const RoleState &state_;
  /// Only the first `pendingCount_` are on their way; the others keep their memory.
  std::deque<Pending> pending_;
  size_t pendingCount_ = 0;
  double sum_ = 0;
};

} // namespace shardc::runtime
