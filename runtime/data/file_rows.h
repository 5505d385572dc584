#pragma once

#include "runtime/data/dataset.h"
#include "runtime/data/row_buffer.h"
#include "runtime/data/statistics.h"

#include <limits>

namespace shardc::runtime {

struct RowOptions {
  /// With statistics, a columnar file's rows come encoded. Without, they come as cells.
  const Statistics *statistics = nullptr;
  /// As in Sampling.
  bool tracksEveryRow = false;
  /// For each wanted column, whether a columnar file may leave it out. Or empty.
  std::vector<bool> isUnneeded;
};

/// The rows of one file in order, without titles, headers and comments.
class FileRows {
public:
  static constexpr int64_t kNoEnd = std::numeric_limits<int64_t>::max();

  virtual ~FileRows() = default;

  /// Appends the next `count` rows, or all that are left, and gives their number. Without a buffer
  /// it passes over them.
  virtual int64_t read(RowBuffer *into, int64_t count) = 0;
  /// Needs a file that is not compressed. It frees a decoder's memory until the next read.
  virtual void seek(SeekPoint point) = 0;
  /// Says that reading will stop at or before this point's offset.
  virtual void expectEnd(int64_t /*offset*/) {}

  /// The index of the next row.
  virtual int64_t row() const = 0;
  /// The latest point at or before that row.
  virtual SeekPoint point() const = 0;
  /// An estimate, from 0 to 1.
  virtual double fractionDone() const = 0;
};

/// The arguments must outlive the result.
std::unique_ptr<FileRows> openTextRows(const Dataset &dataset, uint32_t file,
                                       const RowOptions &options);
std::unique_ptr<FileRows> openColumnarRows(const Dataset &dataset, uint32_t file,
                                           const RowOptions &options);

inline std::unique_ptr<FileRows> openRows(const Dataset &dataset, uint32_t file,
                                          const RowOptions &options) {
  const bool hasColumns = isColumnar(dataset.kinds[file]);
  return (hasColumns ? openColumnarRows : openTextRows)(dataset, file, options);
}

} // namespace shardc::runtime
