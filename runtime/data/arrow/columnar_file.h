#pragma once

#include "runtime/data/arrow/module.h"
#include "runtime/data/files/pinned_file.h"

#include <llvm/ADT/STLFunctionalExtras.h>

namespace shardc::runtime {

/// A Parquet or Arrow file, read in chunks of rows. Its errors name the file, and the row and
/// column where those are known.
class ColumnarFile {
public:
  /// See PinnedFile for `pin`.
  explicit ColumnarFile(std::string path, const FilePin *pin = nullptr);

  const std::string &path() const { return file_.path(); }
  const std::vector<columnar::Column> &columns() const { return reader_->columns(); }
  /// False only if the footer says so.
  bool mayHaveRows() const;

  /// Chooses the columns to read, in any order. Call it once, before reading.
  void select(std::vector<int> columns);
  /// Makes the next chunk the first of a row group. Until then the decoder's memory is free.
  void seek(SeekPoint point);
  /// Gives the chunk's rows, or 0 at the file's end.
  int64_t nextChunk();
  /// The chunk's cells in a selected column.
  columnar::Cells cells(int column);

  int64_t firstRowOfChunk() const { return firstRow_; }
  /// The start of the current row group.
  SeekPoint point() const { return group_; }
  /// An estimate of how far through the file a row of the chunk is, from 0 to 1.
  double fractionAt(int64_t row) const;

  /// Has a point for each row group. It reads a selected column if the footer has no counts.
  FileIndex index();

private:
  void guarded(llvm::function_ref<void()> work) const;

  PinnedFile file_;
  DataFileKind kind_;
  std::unique_ptr<columnar::Reader> reader_;
  /// The footer's count, or 0.
  int64_t knownRows_ = 0;
  std::vector<int> selected_;
  SeekPoint group_;
  bool isInGroup_ = false;
  int64_t firstRow_ = 0, chunkRows_ = 0, lastOffset_ = 0;
};

} // namespace shardc::runtime
