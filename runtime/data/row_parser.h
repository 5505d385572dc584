#pragma once

#include "runtime/data/feed_sets.h"
#include "runtime/data/row_cells.h"

namespace shardc::runtime {

/// Parses rows into the arrays of a Batch.
class RowParser {
public:
  RowParser(const Dataset &dataset, const Statistics &statistics);
  RowParser(const RowParser &) = delete;
  RowParser &operator=(const RowParser &) = delete;

  /// The arrays are valid until the next call.
  const std::vector<const void *> &parse(const RowBuffer &buffer, std::span<const Row> rows);
  /// Those of sampled feeds have room for the rows, and are the caller's to fill.
  std::span<std::vector<char>> arrays() { return arrays_; }

private:
  void reserve(size_t rows);
  char *rowOf(const FixedFeed &feed, size_t index) {
    return arrays_[feed.input].data() + index * feed.rowBytes();
  }
  void parseRow(const Row &row, std::string_view text, size_t index);
  /// The fast path for CSV, which stores each field directly.
  void parseFields(std::string_view text, const CsvLayout &layout, size_t index);
  void parseCells(const CellLists &cells, DecimalMark mark, size_t index);
  void copyEncoded(std::string_view bytes, size_t index);
  void finishLists();

  const Dataset &dataset_;
  /// Whether a row is bad if a part that no input reads is malformed.
  bool checksUnreadParts_;
  FeedSets feeds_;
  std::vector<std::vector<char>> arrays_;
  std::vector<const void *> inputs_;
  size_t reservedRows_ = 0;
  FieldSplitter fields_;
  CellLists listedCells_;
  RowCells cells_;
};

} // namespace shardc::runtime
