#pragma once

#include "runtime/data/batch.h"
#include "runtime/data/dataset.h"
#include "runtime/data/file_marks.h"
#include "runtime/data/sampling.h"
#include "runtime/data/statistics.h"

namespace shardc::runtime {

/// Streams one trainer's batches of one epoch.
class BatchReader {
public:
  /// `dataset` must outlive the reader, and needs an index if it is shuffled.
  BatchReader(const Dataset &dataset, const Statistics &statistics, const Sampling &sampling,
              InputOptions options = {});
  ~BatchReader();

  /// Null at the end of the epoch.
  const Batch *next();
  /// A batch of no rows, for a trainer that has run out.
  const Batch &nothing();
  /// The position after the current batch. Once `next` has returned null, its `rows` are the whole
  /// epoch's, good or skipped.
  const ReadPosition &position() const;
  /// "FILE:LINE" of a row of the current batch.
  std::string placeOf(int64_t row) const;
  /// Marks rows of the current batch, once they have proved good.
  void markFiles(FileMarks &marks) const;
  /// An estimate, from 0 to 1, of how much of the epoch has been yielded.
  double fractionDone() const;

  struct Outlook {
    /// The rows that are still to come, but no more than were asked for.
    int64_t rows = 0;
    /// An estimate of the epoch's rows.
    int64_t epochRows = 0;
  };
  Outlook lookAhead(int64_t most);

private:
  struct State;
  std::unique_ptr<State> state_;
};

} // namespace shardc::runtime
