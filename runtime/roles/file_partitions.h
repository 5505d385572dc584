#pragma once

#include "runtime/data/batch_reader.h"
#include "runtime/executor/role_state.h"

namespace shardc::runtime {

/// The rows that a trainer takes from its own files in a step, for as long as they last.
int64_t localBatchSize(int64_t batch, int rank, int trainers);

/// An epoch in which each trainer reads its own files. A step's rows follow from how many each
/// trainer has, so only those counts travel, by way of trainer 0. Synchronous trainers
/// send them some rounds of steps ahead, from the rows that their readers hold. Trainers that go
/// at their own pace must not wait for each other, so they count their files once, at the start.
class FilePartitions {
public:
  /// Counts this trainer's rows in the whole epoch, or in the rest of it.
  using CountRows = llvm::function_ref<int64_t(bool fromStart)>;

  /// `reader` has this trainer's files, and has passed `batchesDone`.
  FilePartitions(RoleState &state, const Dataset &dataset, BatchReader &reader, int64_t batchesDone,
                 CountRows countRows);

  /// Null once every trainer has run out.
  const Batch *next();
  double fractionDone() const;

private:
  /// One trainer's rows in the epoch, with the skipped batches counted as full.
  struct Count {
    /// A number below what the round asked for means that the trainer has no more rows.
    int64_t found = 0;
    int64_t expected = 0;
  };

  int64_t batchSizeOf(int rank) const;
  int64_t rowsInStep(int rank) const;
  bool hasMoreAfter(int64_t round, int rank, const Count &count) const;
  bool anyHasMoreAfter(int64_t round) const;

  void countWholeFiles(CountRows countRows);
  void startRound(int64_t round);
  void announce(int64_t round);
  void relay(int64_t round);
  void gatherAndBroadcast(llvm::function_ref<bool(int rank)> sends);
  void receiveCounts();

  RoleState &state_;
  const Dataset &dataset_;
  BatchReader &reader_;
  const int rank_, trainers_;
  const int64_t firstStep_;
  int64_t step_, rowsTaken_;
  Count own_;
  std::vector<Count> counts_;
  Batch batch_;
};

} // namespace shardc::runtime
