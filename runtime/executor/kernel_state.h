#pragma once

#include "ir/core/module.h"
#include "runtime/net/peer.h"
#include "runtime/params/parameter_store.h"

#include <functional>
#include <map>
#include <string>

namespace shardc::runtime {

/// How far training has come. Only the role's loop writes it.
struct RunProgress {
  int64_t stepsDone = 0;
  /// The learning rate's factor, from a schedule that follows the validation metrics.
  double rateFactor = 1;
  /// For each parameter, the updates that Adam's moments have seen beyond those that the run
  /// counts. The number is negative for moments that started late, and left out if it is 0.
  std::map<std::string, int64_t> earlierUpdates;
};

/// The batch that a program runs on. Only the role's loop writes it.
struct CurrentBatch {
  /// The examples in the global batch, and in this trainer's local batch.
  int64_t globalRows = 0, ownRows = 0;
  /// The examples that all trainers have trained on before the first of the local batch.
  int64_t firstExample = 0;
  /// Gives "FILE:LINE" of an example of the local batch. May be empty.
  std::function<std::string(int64_t)> placeOfExample;
};

/// The weights of a shard's first rows, as they were before this trainer changed them.
struct BaseRows {
  int64_t count = 0;
  GrowingMemory memory{sizeof(float)};

  float *weights() const { return reinterpret_cast<float *>(memory.data()); }
};

/// What ops keep from one run to the next, beside the parameters.
struct KeptState {
  /// The totals of `tally`, by name.
  std::map<std::string, int64_t> tallies;
  /// What `keep_base` leaves for `take_deltas`, by parameter.
  std::map<std::string, BaseRows> bases;
};

/// Fills a new shard from a checkpoint.
using RestoreShard = std::function<void(Shard &)>;

/// The parts of a role's state that a computing kernel may use. It owns none of them.
struct KernelState {
  const ir::Module &plan;
  Peer self;
  const RunProgress &progress;
  const CurrentBatch &batch;
  /// Empty if shards start from the plan's initial values.
  const RestoreShard &restore;
  /// Tells the peers that long work is going on.
  OnProgress noteProgress;

  ParameterStore &parameters;
  KeptState &kept;
};

} // namespace shardc::runtime
