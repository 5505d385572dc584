#pragma once

#include "runtime/checkpoint/checkpoint.h"

namespace shardc::runtime {

/// In async and geo a run may stop while some trainers are ahead of the checkpoint's step. Their
/// parts of those batches are in the weights already, so a resumed run passes over them.
class Leads {
public:
  explicit Leads(const NamedNumbers &numbers);

  bool hasTrained(int trainer, int64_t step) const {
    return trainer < std::ssize(steps_) && step <= steps_[trainer];
  }
  void noteReached(int trainer, int64_t step);
  /// Adds nothing unless a trainer is ahead of `step`.
  void save(NamedNumbers &numbers, int64_t step) const;

  /// Throws unless `plan` gives every trainer the local batches that it had in the checkpoint's
  /// run.
  static void checkResumable(const Checkpoint &source, const ir::Module &plan);

private:
  /// The last step of each trainer, or none at all.
  std::vector<int64_t> steps_;
};

} // namespace shardc::runtime
