#pragma once

#include "runtime/data/row_filter.h"
#include "runtime/data/row_stream.h"

namespace shardc::runtime {

/// The cells of a dataset's rows in the files' order, for a look at the data before a run.
class CellStream {
public:
  using Visit = llvm::function_ref<void(const CellLists &, DecimalMark)>;

  /// A column that `isUnneeded` may have no cell. `files` must outlive the stream.
  CellStream(const FileSet &files, std::vector<bool> isUnneeded);

  void goTo(RowRange range) { rows_.goTo(range); }
  /// Visits the next `count` rows but those that `skip` leaves out, and gives the number of rows
  /// passed. An error from `use` gets the row's place.
  int64_t visit(int64_t count, Visit use);

private:
  const Dataset &dataset_;
  RowStream rows_;
  RowBuffer buffer_;
  RowCells cells_;
  std::optional<RowFilter> filter_;
};

} // namespace shardc::runtime
