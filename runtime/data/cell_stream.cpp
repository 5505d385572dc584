#include "runtime/data/cell_stream.h"

namespace shardc::runtime {

// Whether a row is skipped depends on all of its cells.
CellStream::CellStream(const FileSet &files, std::vector<bool> isUnneeded)
    : dataset_(files.dataset()),
      rows_(files,
            {.isUnneeded = dataset_.skipsBadRows() ? std::vector<bool>() : std::move(isUnneeded)}),
      cells_(dataset_) {
  if (dataset_.skipsBadRows())
    filter_.emplace(dataset_);
}

int64_t CellStream::visit(int64_t count, Visit use) {
  buffer_.clear();
  count = rows_.read(buffer_, count);
  for (const Row &row : buffer_.rows()) {
    if (row.isTotals || (filter_ && filter_->faultOf(buffer_, row)))
      continue;
    try {
      use(cells_.of(row, buffer_.textOf(row)), dataset_.layouts[row.file].decimalMark);
    } catch (const Error &error) {
      refuseRow(dataset_, row, buffer_.textOf(row), error);
    }
  }
  return count;
}

} // namespace shardc::runtime
