#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace shardc::runtime {

/// Where a row's text lies in its RowBuffer, and where it came from.
struct Row {
  size_t offset = 0;
  uint32_t size = 0;
  uint32_t file : 30 = 0;
  /// A bad row, which keeps its position in a shuffle window but is in no batch.
  bool isSkipped : 1 = false;
  /// A last line that its writer may not have finished.
  bool isUnended : 1 = false;
  int64_t line = 0;
};

/// Unparsed rows. Each is followed by a line feed and by enough readable bytes for plain_cells.h.
/// Keeps its memory when cleared.
class RowBuffer {
public:
  void clear();
  void add(std::string_view text, uint32_t file, int64_t line);
  /// The rows must not have been reordered.
  void removeLast();

  size_t size() const { return rows_.size(); }
  /// Forgets the skipped rows, and keeps the order of the others.
  void removeSkipped() {
    std::erase_if(rows_, [](const Row &row) { return row.isSkipped; });
  }

  /// The caller may reorder the rows.
  std::span<Row> rows() { return rows_; }
  std::string_view textOf(const Row &row) const { return {bytes_.data() + row.offset, row.size}; }

private:
  std::vector<Row> rows_;
  std::vector<char> bytes_;
  size_t used_ = 0;
};

} // namespace shardc::runtime
