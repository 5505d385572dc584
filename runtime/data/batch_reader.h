#pragma once

#include "runtime/data/dataset.h"

#include <memory>
#include <span>

namespace shardc::runtime {

/// One trainer's local batch, valid until the reader's next call.
struct Batch {
  int64_t rows = 0; ///< May be 0.
  int64_t globalRows = 0;
  int64_t firstRow = 0; ///< Where the local batch starts in the global batch.
  /// An array of values for each feed. A ragged feed's array is followed by one of its `rows`
  /// lengths.
  std::vector<const void *> inputs;
  /// With `tracksEveryRow`, each row's position in the epoch. Skipped rows leave gaps.
  std::span<const int64_t> positions;
};

/// Streams one epoch. Every trainer walks all rows, so all agree on each global batch without a
/// message, but each parses only its own. Batches run across files; only the last may be short.
class BatchReader {
public:
  /// `dataset` must outlive the reader.
  BatchReader(const Dataset &dataset, const Statistics &statistics, Sampling sampling);
  ~BatchReader();

  /// Null at the end of the epoch.
  const Batch *next();
  /// Resumes at a saved position. Call it before the first batch. Throws if rows have moved since.
  void seek(const ReadPosition &position, llvm::function_ref<void()> onProgress);
  /// Passes over a full batch without parsing it.
  void skip();
  /// The good rows that have been yielded or passed over.
  int64_t rowsTaken() const;
  /// The position after the current batch.
  const ReadPosition &position() const;
  /// The rows read so far, good or skipped. Once `next` has returned null, that is the whole epoch.
  int64_t rowsRead() const;
  /// A batch of the next `rows` rows, unsplit. `lookAhead` must have found them.
  const Batch &take(int64_t rows);
  /// How many rows are still to come, but no more than `most`. Invalidates the current batch.
  int64_t lookAhead(int64_t most);
  /// An estimate of the epoch's rows.
  int64_t expectedRows() const;
  /// "FILE:LINE" of a row of the current batch.
  std::string placeOf(int64_t row) const;
  /// An estimate, from 0 to 1, of how much of the epoch has been yielded.
  double fractionDone() const;

private:
  struct State;
  std::unique_ptr<State> state_;
};

} // namespace shardc::runtime
