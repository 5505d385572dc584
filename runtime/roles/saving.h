#pragma once

#include "runtime/checkpoint/shard_writer.h"
#include "runtime/roles/control.h"
#include "runtime/roles/role_process.h"
#include "runtime/roles/start.h"

#include <atomic>
#include <future>

namespace shardc::runtime {

/// One role's part in writing checkpoints. All trainers are paused after the same step while the
/// roles take their snapshots, with nothing on its way to the servers, so the slices belong
/// together in any mode. A role that holds much then writes in the background.
class Saver {
public:
  Saver(RoleProcess &process, const Start &start);
  /// Gives up a checkpoint that is still being written.
  ~Saver();

  /// A server's answer to `kSaveServer`.
  void saveAsServer();
  /// Every trainer calls it. Only trainer 0's `numbers` count, and it calls `onCommitted` on any
  /// thread. `own` is the caller's position.
  void saveAsTrainer(const TrainingSetup &setup, TrainingPosition position,
                     const TrainingPosition &own, NamedNumbers numbers = {},
                     std::function<void()> onCommitted = {});

  /// Waits for the background, where trainer 0 also commits. On trainer 0, both throw if the
  /// checkpoint has failed.
  void finish();
  bool isWriting();
  /// Call it before failing with this error. Unless a role is lost, it waits until a checkpoint
  /// that is being written is committed.
  void salvage(const Error &error);

private:
  control::Snapshotted snapshot(int64_t step, llvm::ArrayRef<const Shard *> shards);
  std::string write();
  void writeAndReport();
  std::string reportOf(Peer role);

  RoleProcess &process_;
  RoleState &state_;
  const Start &start_;
  Control control_;
  ShardWriter writer_;
  std::optional<uint64_t> lineage_;
  /// The folder of the last checkpoint for which this role has done its part, or is doing it.
  std::string lastFolder_;
  std::atomic<bool> isAwaited_ = false, isGivenUp_ = false;
  std::future<void> background_;
};

/// A server's answer to trainer 0's `kOptimizerState`.
void takeOptimizerState(RoleState &state);

} // namespace shardc::runtime
