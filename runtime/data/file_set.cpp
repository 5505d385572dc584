#include "runtime/data/file_set.h"

#include <algorithm>
#include <cmath>

namespace shardc::runtime {

FileSet::FileSet(const Dataset &dataset, int first, int stride) : dataset_(dataset) {
  for (size_t file = first; file < dataset.files.size(); file += stride) {
    const FilePin &pin = dataset.pins[file];
    files_.push_back(static_cast<uint32_t>(file));
    bytesBefore_.push_back(bytesBefore_.back() + pin.bytes);
    if (pin.index)
      rowsBefore_.push_back(rowsBefore_.back() + pin.index->rows);
  }
}

double FileSet::fractionAt(int64_t file, double fraction) const {
  if (file >= size() || bytesBefore_.back() == 0)
    return 1;
  return std::lerp(static_cast<double>(bytesBefore_[file]),
                   static_cast<double>(bytesBefore_[file + 1]), std::min(fraction, 1.0)) /
         static_cast<double>(bytesBefore_.back());
}

FileSet::Segment FileSet::segmentOf(int64_t row) const {
  const int64_t file = std::ranges::upper_bound(rowsBefore_, row) - rowsBefore_.begin() - 1;
  const int64_t before = rowsBefore_[file];
  const FilePin &pin = dataset_.pins[files_[file]];
  const auto next = std::ranges::upper_bound(pin.index->points, row - before, {}, &SeekPoint::row);
  const SeekPoint start = *std::prev(next);
  const SeekPoint end = next == pin.index->points.end()
                            ? SeekPoint{.row = pin.index->rows, .offset = pin.bytes}
                            : *next;
  return {.start = {.file = file, .rowsBefore = before, .inFile = start},
          .rows = {.first = before + start.row, .count = end.row - start.row},
          .endOffset = end.offset};
}

} // namespace shardc::runtime
