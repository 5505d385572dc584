#pragma once

#include "runtime/checkpoint/checkpoint.h"
#include "runtime/metrics/trace.h"
#include "runtime/net/keep_alive.h"
#include "runtime/roles/training.h"

namespace shardc::runtime {

/// Where one generation of a run starts. Trainer 0 decides it for all, so that no role can serve
/// fresh weights to others that go on from a checkpoint.
struct Start {
  /// Empty to write nothing.
  std::string outDir;
  /// The checkpoint with the weights. Empty if the run starts from the plan's initial values.
  std::optional<Checkpoint> source;
  /// Whether `source` is this run's own, and gave the position and the numbers.
  bool resumes = false;
  /// The lineage of `source`, which the run's checkpoints continue.
  std::optional<uint64_t> lineage;
  TrainingPosition position;
  NamedNumbers numbers;
  Statistics statistics;
  /// Null unless the run is traced.
  std::unique_ptr<Trace> trace;
  std::unique_ptr<KeepAlive> keepAlive;
};

/// Waits for all roles to join. The start is the newest checkpoint in the run's folder, or else
/// `initFrom`, or else the plan's initial weights.
Start agreeOnStart(const TrainingSetup &setup, Peer self, Channel &channel);

/// Agrees on the start and runs the role. If that fails, its trace goes to `setup.rescueTrace`.
void runFromStart(const TrainingSetup &setup, Peer self, Channel &channel,
                  llvm::function_ref<void(Start &)> role);

/// A role's state at the start. It takes over `start.source`; the rest of `start` must outlive it.
RoleState stateAt(Start &start, const TrainingSetup &setup, Peer self, Channel &channel,
                  const ir::Module &lowered);

/// Every role calls it last of all, and trainer 0 writes the file.
void gatherTrace(const Start &start, const TrainingSetup &setup, Peer self, Channel &channel);

} // namespace shardc::runtime
