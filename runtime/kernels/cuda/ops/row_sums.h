#pragma once

#include "runtime/kernels/cuda/support/queue.h"
#include "runtime/kernels/cuda/support/scratch.h"

/// The host's side of summing a gradient by row.
namespace shardc::runtime::cuda {

/// Sums that no command has taken yet.
struct PendingSums {
  RowSums table{};
  /// At least the number of runs, and the same in most steps.
  int64_t mostRuns = 0;

  /// A gradient that already has one row for each of its `count` ids.
  static PendingSums ofStored(Queue &queue, const float *gradient, int64_t count, int64_t width);
  /// `lists` are on the GPU, with one of `gradients` for each. The result has no `mostRuns` yet.
  static PendingSums ofRuns(Queue &queue, const Runs &runs, const KeyList *lists,
                            llvm::ArrayRef<const float *> gradients, int64_t width);

  /// Gives the sums room for the pieces of so many terms.
  void reservePieces(Queue &queue, Scratch &scratch, int64_t mostTerms);
  /// The same sums, for rows that lie `stride` apart from `out`, or where `rows` says.
  PendingSums into(float *out, int64_t stride, const int64_t *rows = nullptr) const;
};

/// Queues the first level of the sums, and gives the argument for a command that finishes them.
SumsOfTables prepareSums(Queue &queue, llvm::ArrayRef<PendingSums> tables);

} // namespace shardc::runtime::cuda
