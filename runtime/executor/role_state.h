#pragma once

#include "runtime/executor/comm_state.h"
#include "runtime/executor/kernel_state.h"

namespace shardc::runtime {

class Trace;

/// What a communication kernel may use.
struct CommKernelState : KernelState {
  Channel &channel;
  CommState &comm;
};

/// All that outlives a step in one process. The role owns it, and kernels see only their parts.
struct RoleState {
  // Constant facts.
  const ir::Module &plan;
  Peer self;
  Channel &channel;
  /// Null unless the run is traced.
  Trace *trace = nullptr;
  /// The plan as lowered for this process's device. Only executors read it.
  const ir::Module &lowered = plan;

  // Written by the role's loop.
  RestoreShard restore;
  RunProgress progress;
  CurrentBatch batch;
  /// The training rows in each trainer's own files, once they have been counted.
  std::vector<int64_t> rowsOfTrainers;

  // Written by kernels.
  ParameterStore parameters;
  KeptState kept;
  CommState comm;

  CommKernelState forKernels() {
    return {{.plan = plan,
             .self = self,
             .progress = progress,
             .batch = batch,
             .restore = restore,
             .noteProgress = [this] { channel.noteProgress(); },
             .parameters = parameters,
             .kept = kept},
            channel,
            comm};
  }
};

} // namespace shardc::runtime
