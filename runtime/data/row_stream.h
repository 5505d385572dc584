#pragma once

#include "runtime/data/batch_reader.h"
#include "runtime/data/record_reader.h"
#include "runtime/data/row_buffer.h"

#include <optional>

namespace shardc::runtime {

/// The rows of all of a dataset's files in order, without titles and headers.
class RowStream {
public:
  explicit RowStream(const Dataset &dataset);

  /// Replaces the buffer's rows with the next `count`, or with all that are left.
  void fill(RowBuffer &buffer, size_t count);
  double fractionDone() const;

private:
  const Dataset &dataset_;
  /// The stored bytes before each file, and then their total.
  std::vector<double> bytesBefore_;
  uint32_t file_ = 0;
  std::optional<RecordReader> records_;
};

} // namespace shardc::runtime
