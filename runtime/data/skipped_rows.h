#pragma once

#include "ir/support/error.h"
#include "runtime/data/dataset.h"

namespace shardc::runtime {

/// Counts what `on_bad_row = "skip"` leaves out in one pass over a reader's files.
class SkippedRows {
public:
  explicit SkippedRows(const Dataset &dataset) : dataset_(dataset) {}

  void addGood() { ++rows_; }
  void addBad(const Error &fault);
  /// Throws if too many rows are bad, even if all after `fractionDone` of the files are good.
  void check(double fractionDone);
  /// Warns of the rows skipped so far, unless an earlier pass has.
  void report(bool hasSeenAll) const;

private:
  const Dataset &dataset_;
  int64_t rows_ = 0, skipped_ = 0;
  std::optional<Error> first_;
  bool hasRefused_ = false;
};

} // namespace shardc::runtime
