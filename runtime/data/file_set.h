#pragma once

#include "runtime/data/dataset.h"

namespace shardc::runtime {

/// Consecutive rows, counted through all of a reader's files.
struct RowRange {
  int64_t first = 0, count = 0;

  int64_t end() const { return first + count; }
};

/// The files of one reader: every `stride`th of a dataset, from `first` on.
class FileSet {
public:
  /// `dataset` must outlive the set.
  explicit FileSet(const Dataset &dataset, int first = 0, int stride = 1);

  const Dataset &dataset() const { return dataset_; }
  int64_t size() const { return std::ssize(files_); }
  /// The index in the dataset of one of the set's files.
  uint32_t operator[](int64_t file) const { return files_[file]; }
  DataFileKind kindOf(int64_t file) const { return dataset_.kinds[files_[file]]; }
  /// The share of the stored bytes that lie before a fraction of a file.
  double fractionAt(int64_t file, double fraction) const;
  bool isIndexed() const { return std::ssize(rowsBefore_) > size(); }

  // The rest needs an index.

  int64_t rows() const { return rowsBefore_.back(); }
  /// The rows from one seek point up to the next, or to their file's end.
  struct Segment {
    StreamPoint start;
    RowRange rows;
    /// The offset of the next point, or the file's size.
    int64_t endOffset = 0;
  };
  Segment segmentOf(int64_t row) const;

private:
  const Dataset &dataset_;
  std::vector<uint32_t> files_;
  /// For each file, and then the total.
  std::vector<int64_t> bytesBefore_{0}, rowsBefore_{0};
};

} // namespace shardc::runtime
