#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace shardc::runtime {

/// Where a row's bytes lie in its RowBuffer, and where it came from. The bytes are a record of a
/// text file or, for a columnar file, what `packCells` or a RowEncoder wrote.
struct Row {
  size_t offset = 0;
  uint32_t size = 0;
  uint32_t file : 28 = 0;
  /// A blank row that cannot be read. It has a position, but is in no batch.
  bool isSkipped : 1 = false;
  /// A last line that its writer may not have finished.
  bool isUnended : 1 = false;
  /// A spreadsheet's totals, which make a bad row.
  bool isTotals : 1 = false;
  bool isEncoded : 1 = false;
  /// In a columnar file, the row's number from 1.
  int64_t line = 0;
};

/// Unparsed rows. Each that is not encoded is followed by a line feed and by enough readable bytes
/// for plain_cells.h. Keeps its memory when cleared.
class RowBuffer {
public:
  void clear();
  /// Of `origin`, the offset and the size do not count.
  void add(std::string_view text, const Row &origin);
  /// Appends `count` rows of `size` bytes, on lines from `origin` on. Gives the first one's bytes,
  /// which the others follow directly, for the caller to write.
  char *addEncoded(size_t count, size_t size, Row origin);
  /// Appends copies of some of another buffer's rows.
  void addRows(const RowBuffer &from, std::span<const Row> rows);
  /// Keeps the first `count` rows.
  void truncate(size_t count) { rows_.resize(count); }

  size_t size() const { return rows_.size(); }
  /// The caller may reorder the rows.
  std::span<Row> rows() { return rows_; }
  std::span<const Row> rows() const { return rows_; }
  std::string_view textOf(const Row &row) const { return {bytes_.data() + row.offset, row.size}; }

  /// The whole buffer as bytes, for this process to restore. Until then it may only be cleared.
  std::string_view serialize();
  /// Replaces the rows with those that `read` writes, as `size` bytes of `serialize`.
  template <typename Read> void restore(size_t size, const Read &read) {
    clear();
    reserve(size);
    read(bytes_.data());
    takeTrailer(size);
  }

private:
  /// Makes room for that many further bytes.
  void reserve(size_t bytes);
  void takeTrailer(size_t size);

  std::vector<Row> rows_;
  std::vector<char> bytes_;
  size_t used_ = 0;
};

} // namespace shardc::runtime
