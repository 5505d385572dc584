#pragma once

#include "runtime/data/kept_column.h"
#include "runtime/data/row_cells.h"
#include "runtime/data/row_stream.h"

namespace shardc::runtime {

/// Reads a dataset's kept columns, beside a BatchReader that goes through it in the files' order.
class KeptReader {
public:
  /// `dataset` must outlive the reader, and `tracksEveryRow` is that of the BatchReader.
  KeptReader(const Dataset &dataset, bool tracksEveryRow);

  /// Positions must ascend, also from call to call. The result is valid until the next.
  const std::vector<KeptColumn> &read(std::span<const int64_t> positions);

private:
  void addRow(const Row &row, std::string_view text);

  const Dataset &dataset_;
  FileSet files_;
  RowStream rows_;
  RowBuffer buffer_;
  RowCells cells_;
  std::vector<KeptColumn> columns_;
};

} // namespace shardc::runtime
