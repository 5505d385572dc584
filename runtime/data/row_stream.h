#pragma once

#include "runtime/data/file_rows.h"
#include "runtime/data/file_set.h"

#include <functional>

namespace shardc::runtime {

/// The rows of a reader's files, one file after the other.
class RowStream {
public:
  /// `files` must outlive the stream. It calls `onProgress` while it passes over many rows.
  explicit RowStream(const FileSet &files, RowOptions options = {},
                     std::function<void()> onProgress = {});

  /// Appends the next `count` rows, or all that are left, and gives their number.
  int64_t read(RowBuffer &into, int64_t count) { return advance(&into, count); }
  /// Goes to the range's first row, or to the end if there is none. Without an index it can only go
  /// forward. The stream will read little beyond the range, unless that is empty.
  void goTo(RowRange range);
  void seek(const StreamPoint &point);

  /// The index of the next row.
  int64_t row() const { return rowsBefore_ + (rows_ ? rows_->row() : 0); }
  /// The latest point at or before that row.
  StreamPoint point() const;
  double fractionDone() const;

private:
  int64_t advance(RowBuffer *into, int64_t count);
  void open();

  const FileSet &files_;
  RowOptions options_;
  std::function<void()> onProgress_;
  int64_t file_ = 0, rowsBefore_ = 0;
  /// Null until the file is opened.
  std::unique_ptr<FileRows> rows_;
};

Error lostRows(const Dataset &dataset);

} // namespace shardc::runtime
