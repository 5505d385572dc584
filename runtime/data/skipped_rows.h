#pragma once

#include "ir/support/error.h"
#include "runtime/data/dataset.h"
#include "runtime/data/row_buffer.h"

namespace shardc::runtime {

/// Counts what `on_bad_row = "skip"` leaves out in one pass over a reader's files. Cheap to copy.
class SkippedRows {
public:
  SkippedRows() = default;
  /// For a resumed pass.
  SkippedRows(int64_t rows, int64_t skipped) : rows_(rows), skipped_(skipped) {}

  int64_t count() const { return skipped_; }
  void addGood() { ++rows_; }
  void addBad(const Row &row, const Error &fault);
  /// Throws if too many rows are bad, even if all after `fractionDone` of the pass are good.
  void check(const Dataset &dataset, double fractionDone);
  /// Warns of the rows skipped so far, unless an earlier pass has.
  void report(const Dataset &dataset) const;

private:
  int64_t rows_ = 0, skipped_ = 0;
  /// Of the bad row that comes first in the files.
  std::shared_ptr<const Error> first_;
  std::pair<uint32_t, int64_t> placeOfFirst_;
  bool hasSeenAll_ = false;
};

} // namespace shardc::runtime
