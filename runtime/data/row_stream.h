#pragma once

#include "runtime/data/batch_reader.h"
#include "runtime/data/record_reader.h"
#include "runtime/data/row_buffer.h"
#include "runtime/data/row_filter.h"

#include <optional>

namespace shardc::runtime {

/// The rows of a reader's files in order, without titles, headers and skipped rows.
class RowStream {
public:
  /// Of `sampling`, only the choice of files counts.
  RowStream(const Dataset &dataset, const Sampling &sampling);

  /// Replaces the buffer's rows with the next `count`, or with all that are left.
  void fill(RowBuffer &buffer, size_t count);
  bool hasEnded() const { return done_ == files_.size(); }
  double fractionDone() const;
  /// Warns of the rows so far that were skipped or look like totals.
  void report() const;

private:
  bool isRow(const Record &record, const CsvLayout &layout) const;
  void endFile();

  const Dataset &dataset_;
  /// Places in the dataset's list, of which `done_` have been read.
  std::vector<uint32_t> files_;
  size_t done_ = 0;
  /// The stored bytes before each file, and then their total.
  std::vector<double> bytesBefore_;
  std::optional<RecordReader> records_;
  std::optional<RowFilter> filter_;
  /// The line of the current file's latest row if that looks like totals, and else 0.
  int64_t totalsLine_ = 0;
  /// The places of such rows that ended their files.
  std::vector<std::string> totals_;
};

} // namespace shardc::runtime
