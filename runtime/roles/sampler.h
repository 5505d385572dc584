#pragma once

#include "runtime/checkpoint/checkpoint.h"
#include "runtime/data/batch_reader.h"
#include "runtime/executor/role_state.h"
#include "runtime/roles/file_partitions.h"

#include <optional>

namespace shardc::runtime {

/// One trainer's part of one pass over a dataset. Every trainer gets the same number of batches,
/// with the same `globalRows`, though some of its local batches may be empty.
class Sampler {
public:
  /// The rest of an epoch of training. The arguments must outlive the sampler.
  static Sampler forTraining(RoleState &state, const Dataset &dataset, const Statistics &statistics,
                             const TrainingPosition &from, const InputOptions &input = {});
  /// Every row once, unshuffled. Whatever `shard` says, the trainers partition the rows, so that
  /// no metric depends on their number.
  static Sampler forEvaluation(RoleState &state, const Dataset &dataset,
                               const Statistics &statistics, const InputOptions &input);

  /// Null at the end.
  const Batch *next() { return files_ ? files_->next() : reader_.next(); }
  /// An estimate for all trainers together, from 0 to 1.
  double fractionDone() const { return files_ ? files_->fractionDone() : reader_.fractionDone(); }
  const BatchReader &reader() const { return reader_; }

private:
  Sampler(RoleState &state, const Dataset &dataset, const Statistics &statistics,
          const Sampling &sampling, int64_t batchesDone, const InputOptions &input);

  BatchReader reader_;
  std::optional<FilePartitions> files_;
};

/// Whether each trainer may score one run of the rows, given an index. It may not if an op mixes a
/// batch's examples, or if bad rows must be found.
bool evaluatesInRuns(const ir::Module &plan);

/// The number of sets into which the training files are partitioned.
int fileSetsOf(const ir::Module &plan);

/// The order in which a run reads one of those sets in an epoch, as if one trainer read it all.
Sampling orderOfSet(const ir::Module &plan, int set, int64_t epoch);

/// Throws if `plan` cannot go on from `batchesDone` into an epoch of `saved`, because its batches
/// hold other rows.
void checkSamePartitioning(const ir::Module &saved, const ir::Module &plan, int64_t batchesDone,
                           const std::string &place);

} // namespace shardc::runtime
