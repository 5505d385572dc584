#pragma once

#include "runtime/roles/training.h"
#include "tools/driver/options.h"
#include "tools/launcher/launcher.h"

/// The three ways to host the roles of a training run.
namespace shardc::tools {

/// A run that has passed its checks. `setup.plan` is `plan`.
struct PreparedRun {
  ir::Module &plan;
  runtime::TrainingSetup &setup;
  const TrainOptions &options;
  LaunchOptions &launch;
};

/// Runs trainer 0 on the calling thread, and any other role on a thread of its own.
runtime::RunResult runInThreads(const PreparedRun &run);

/// Runs each role in a spawned process. The roles inherit `folderLock` unless it is negative.
runtime::RunResult runInProcesses(const PreparedRun &run, int folderLock);

/// Runs one role of a cluster on the calling thread. Only trainer 0 has a result.
std::optional<runtime::RunResult> runAsMember(const PreparedRun &run, runtime::Peer self);

} // namespace shardc::tools
