#pragma once

#include "runtime/data/arrow/cell_text.h"
#include "runtime/data/feed_sets.h"
#include "runtime/data/row_buffer.h"

namespace shardc::runtime {

/// Turns rows of a columnar file into their inputs' elements, column by column and without text
/// where it can. An encoded row is each fixed-size feed's elements, and then each list.
///
/// It reports no bad row. Such a row keeps its cells, so that parsing it fails when its batch is
/// due, as a row of text would.
class RowEncoder {
public:
  /// Without statistics, every row keeps its cells.
  RowEncoder(const Dataset &dataset, const Statistics *statistics);

  /// Appends `count` rows from `first` on. `columns` are the wanted ones, and `origin` is that of
  /// the first row.
  void encode(std::span<const TypedCells> columns, int64_t first, int64_t count, Row origin,
              RowBuffer &into);

private:
  /// Few enough rows to stay in the first-level cache while their columns are written.
  static constexpr int64_t kTileRows = 64;

  void encodeTile(std::span<const TypedCells> columns, int64_t first, int64_t count, Row origin,
                  RowBuffer &into);
  /// Gives whether all rows are good.
  bool encodeFixed(std::span<const TypedCells> columns, int64_t first, int64_t count,
                   char *element);
  void encodeColumn(const TypedCells &column, const Feature &feature, int64_t first, int64_t count,
                    char *element);
  /// Appends the row's lists to `bytes_`. False for a bad row.
  bool encodeLists(std::span<const TypedCells> columns, int64_t row);

  std::optional<FeedSets> feeds_;
  size_t fixedBytes_ = 0;
  std::array<bool, kTileRows> isBad_{};
  CellLists cells_;
  std::string tile_, bytes_, scratch_;
};

} // namespace shardc::runtime
