#pragma once

#include "ir/core/module.h"
#include "runtime/executor/pacing.h"
#include "runtime/net/channel.h"
#include "runtime/params/parameter_store.h"

#include <functional>
#include <map>
#include <memory>
#include <string>

namespace shardc::runtime {

class Collective;
class Trace;

/// What outlives a step in one process, and what its kernels may use.
struct RoleState {
  const ir::Module &plan;
  Peer self;
  Channel &channel;
  /// Fills a new shard in place of the plan's initial values, where it is set.
  std::function<void(Shard &)> restore;

  ParameterStore parameters;
  int64_t stepsDone = 0;
  /// For each parameter of the plan, the updates that Adam's moments have seen beyond those that
  /// the run counts. It is negative for moments that started late, and left out where it is 0.
  std::map<std::string, int64_t> earlierUpdates;
  int64_t globalRows = 0, ownRows = 0;
  /// The examples that all trainers have trained on before this trainer's first of the batch.
  int64_t firstExample = 0;
  /// "FILE:LINE" of an example of the current batch, where it is set.
  std::function<std::string(int64_t)> placeOfExample;

  /// The training rows in each trainer's own files, once they have been counted.
  std::vector<int64_t> rowsOfTrainers;

  Pacing pacing;
  /// What a schedule that follows the validation metrics has made of the rate.
  double rateFactor = 1;

  /// That of the channel.
  Seconds timeout = ChannelOptions().timeout;
  /// Set by the startup program, where the plan needs one.
  std::shared_ptr<Collective> collective;
  /// Null unless the run is traced.
  Trace *trace = nullptr;
};

} // namespace shardc::runtime
