#pragma once

#include "runtime/data/arrow/module.h"
#include "runtime/data/text/cell_lists.h"
#include "runtime/data/text/wanted_column.h"

namespace shardc::runtime {

/// One wanted column in a chunk of a columnar file. A typed value means what its text would mean in
/// CSV, so that the format changes no result.
struct TypedCells {
  const WantedColumn *wanted = nullptr;
  /// Null if the column is not read, or comes from the file's path.
  const columnar::Column *column = nullptr;
  columnar::Cells cells;
  /// The cell of every row, if the column comes from the path.
  const std::string *constant = nullptr;

  /// Empty for a null or a NaN. The text may lie in `scratch`.
  std::string_view textOf(int64_t value, std::string &scratch) const;
  /// Adds a row's cell, or the values of its list, to that column of `lists`.
  void addRow(int64_t row, size_t index, CellLists &lists, std::string &scratch) const;
};

} // namespace shardc::runtime
