#pragma once

#include "runtime/data/batch_reader.h"
#include "runtime/executor/role_state.h"

namespace shardc::runtime {

/// One trainer's part of one pass over a dataset. Every trainer gets the same number of batches,
/// with the same `globalRows`, though its own share of some may be empty.
class Sampler {
public:
  /// An epoch of training, less its first `batchesDone`. The arguments must outlive the sampler.
  static Sampler forTraining(RoleState &state, const Dataset &dataset, const Statistics &statistics,
                             int64_t epoch, int64_t batchesDone);
  /// Every row once, unshuffled.
  static Sampler forEvaluation(RoleState &state, const Dataset &dataset,
                               const Statistics &statistics);

  /// Null at the end.
  const Batch *next() { return reader_.next(); }
  const BatchReader &reader() const { return reader_; }

private:
  Sampler(const Dataset &dataset, const Statistics &statistics, Sampling sampling,
          int64_t batchesDone);

  BatchReader reader_;
};

} // namespace shardc::runtime
