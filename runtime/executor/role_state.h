#pragma once

#include "ir/core/module.h"
#include "runtime/channel/channel.h"
#include "runtime/executor/pacing.h"
#include "runtime/state/parameter_store.h"

#include <functional>
#include <string>

namespace shardc::runtime {

/// What outlives a step in one process, and what its kernels may use.
struct RoleState {
  const ir::Module &plan;
  Peer self;
  Channel &channel;
  /// Fills a new shard in place of the plan's initial values, where it is set.
  std::function<void(Shard &)> restore;

  ParameterStore parameters;
  int64_t stepsDone = 0;
  int64_t globalRows = 0, ownRows = 0;
  /// "FILE:LINE" of an example of the current batch, where it is set.
  std::function<std::string(int64_t)> placeOfExample;

  Pacing pacing;
};

} // namespace shardc::runtime
