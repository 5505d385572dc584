#pragma once

#include "runtime/data/dataset.h"
#include "runtime/data/row_buffer.h"
#include "runtime/data/row_filter.h"
#include "runtime/data/skipped_rows.h"
#include "runtime/data/text/record_reader.h"

#include <optional>

namespace shardc::runtime {

/// The rows of a reader's files in order, without titles, headers and comments.
class RowStream {
public:
  /// Of `sampling`, only the choice of files and rows counts.
  RowStream(const Dataset &dataset, const Sampling &sampling);

  /// Replaces the buffer's rows with the next `count`, or with all that are left. Skipped rows are
  /// among them, and are marked.
  void fillWindow(RowBuffer &buffer, size_t count);
  /// Like `fillWindow`, but leaves skipped rows out and does not count them.
  void fill(RowBuffer &buffer, size_t count);
  bool hasEnded() const { return done_ == files_.size(); }
  double fractionDone() const;
  /// Warns of the rows so far that were skipped.
  void report() const { skipped_.report(hasEnded()); }

private:
  bool isRow(const Record &record, const CsvLayout &layout) const;
  void addNextRow(RowBuffer &buffer);
  void add(RowBuffer &buffer, Record record, uint32_t file);
  std::optional<Error> settleLateBytes(Record &record, uint32_t file);
  void skipLast(RowBuffer &buffer, const Error &fault);
  RowFilter &filter();

  const Dataset &dataset_;
  bool skips_, tracksEveryRow_;
  /// Indices into `Dataset::files`, of which the first `done_` have been read.
  std::vector<uint32_t> files_;
  size_t done_ = 0;
  /// The stored bytes before each file, and then their total.
  std::vector<double> bytesBefore_;
  std::optional<RecordReader> records_;
  /// Made when it is first needed.
  std::optional<RowFilter> filter_;
  SkippedRows skipped_;
  /// With `skipsBeforeShuffle`, these find the rows that release 0.1.0 dropped before it shuffled.
  std::optional<Dataset> legacyDataset_;
  std::optional<RowFilter> legacyFilter_;
};

} // namespace shardc::runtime
