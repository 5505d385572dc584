#pragma once

#include "runtime/roles/role_process.h"
#include "runtime/roles/start.h"

namespace shardc::runtime {

/// Takes a role back to the weights of the best validation, for the test. The weights come from
/// their checkpoint or, in a run with no folder, from a copy that each role keeps of its own
/// shards.
class BestWeights {
public:
  BestWeights(RoleProcess &process, const Start &start) : process_(process), start_(start) {}

  /// Trainer 0 calls these two for all roles, while the trainers are paused.
  void copyEverywhere();
  void restoreEverywhere(int64_t step);

  /// The other roles' answers to `kCopyWeights` and `kRestoreWeights`. After the second, the
  /// process has no executors, and can only score.
  void copyAsAsked();
  void restoreAsAsked();

private:
  struct Copy {
    /// The ids of a hashed table's rows.
    std::vector<int64_t> ids;
    std::vector<float> weights;
  };

  void copy();
  void restore(int64_t step);
  void fillFromCopy(Shard &shard) const;

  RoleProcess &process_;
  const Start &start_;
  Control control_ = controlOf(process_.state());
  std::map<std::string, Copy> copies_;
};

} // namespace shardc::runtime
