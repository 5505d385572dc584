#include "runtime/data/row_encoder.h"

#include "runtime/data/row_cells.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime {

/// Gives what `use` makes of the column's values, if those are plain numbers, and otherwise 0.
template <typename Use>
static size_t withNumbers(const TypedCells &typed, int64_t first, size_t count, const Use &use) {
  const auto as = [&]<typename T>(T) -> size_t {
    return use(std::span(static_cast<const T *>(typed.cells.values) + first, count));
  };
  switch (typed.column != nullptr ? typed.column->type : columnar::Type::Null) {
  case columnar::Type::Boolean:
    return typed.wanted->use == CellUse::Text ? 0 : as(int64_t{});
  case columnar::Type::Integer:
    return as(int64_t{});
  case columnar::Type::Unsigned:
    return as(uint64_t{});
  case columnar::Type::Float:
    return as(float{});
  case columnar::Type::Double:
    return as(double{});
  default:
    return 0;
  }
}

/// The values from `first` on that come before a null, but no more than `most`.
static int64_t countBeforeNull(const columnar::Cells &cells, int64_t first, int64_t most) {
  int64_t count = cells.validity == nullptr ? most : 0;
  while (count < most && !cells.isNull(first + count))
    ++count;
  return count;
}

RowEncoder::RowEncoder(const Dataset &dataset, const Statistics *statistics)
    : cells_(dataset.wanted.size()) {
  if (statistics == nullptr)
    return;
  for (const FixedFeed &fixed : feeds_.emplace(dataset, *statistics).fixed)
    fixedBytes_ += fixed.rowBytes();
  tile_.resize(kTileRows * fixedBytes_);
}

void RowEncoder::encodeColumn(const TypedCells &column, const Feature &feature, int64_t first,
                              int64_t count, char *element) {
  // The next tile's values, since the processor cannot follow so many columns by itself.
  withNumbers(column, first, count, [](auto values) {
    constexpr size_t kCacheLine = 64;
    const auto *const next = reinterpret_cast<const char *>(std::to_address(values.end()));
    for (size_t offset = 0; offset < values.size_bytes(); offset += kCacheLine)
      __builtin_prefetch(next + offset, 0, 2);
    return 0;
  });
  for (int64_t row = 0, nextNull = 0; row < count; ++row) {
    if (row >= nextNull)
      nextNull = row + countBeforeNull(column.cells, first + row, count - row);
    row += static_cast<int64_t>(withNumbers(column, first + row, nextNull - row, [&](auto values) {
      return feature.storeValues(values, element + row * fixedBytes_, fixedBytes_);
    }));
    if (row == count)
      return;
    try {
      feature.store(column.textOf(first + row, scratch_), DecimalMark::Point,
                    element + row * fixedBytes_);
    } catch (const Error &) {
      isBad_[row] = true;
    }
  }
}

static bool addNumbers(ListFeed &feed, const TypedCells &column, int64_t row) {
  const int64_t *const offsets = column.cells.listOffsets;
  const int64_t first = offsets != nullptr ? offsets[row] : 0;
  const int64_t count = offsets != nullptr ? offsets[row + 1] - first : 0;
  return offsets != nullptr && countBeforeNull(column.cells, first, count) == count &&
         withNumbers(column, first, count,
                     [&](auto values) { return feed.addValues(values) ? 1 : 0; }) != 0;
}

bool RowEncoder::encodeLists(std::span<const TypedCells> columns, int64_t row) {
  for (ListedFeed &list : feeds_->listed) {
    list.feed.clear();
    if (!addNumbers(list.feed, columns[list.firstColumn], row)) {
      list.feed.clear();
      cells_.clear();
      for (size_t column = list.firstColumn; column < list.firstColumn + list.columns; ++column)
        columns[column].addRow(row, column, cells_, scratch_);
      try {
        list.feed.addRow(cells_, DecimalMark::Point);
      } catch (const Error &) {
        return false;
      }
    }
    list.feed.encodeOnlyRow(bytes_);
  }
  return true;
}

bool RowEncoder::encodeFixed(std::span<const TypedCells> columns, int64_t first, int64_t count,
                             char *element) {
  isBad_.fill(false);
  for (const FixedFeed &fixed : feeds_->fixed)
    for (const auto [column, feature] : llvm::enumerate(fixed.features)) {
      encodeColumn(columns[fixed.firstColumn + column], feature, first, count, element);
      element += fixed.elementSize;
    }
  return !llvm::is_contained(isBad_, true);
}

void RowEncoder::encodeTile(std::span<const TypedCells> columns, int64_t first, int64_t count,
                            Row origin, RowBuffer &into) {
  // Rows of one size are written in place, unless one turns out bad.
  if (feeds_ && feeds_->listed.empty()) {
    const size_t before = into.size();
    if (encodeFixed(columns, first, count, into.addEncoded(count, fixedBytes_, origin)))
      return;
    into.truncate(before);
  }
  if (feeds_)
    encodeFixed(columns, first, count, tile_.data());
  for (int64_t row = 0; row < count; ++row, ++origin.line) {
    bytes_.assign(tile_, row * fixedBytes_, fixedBytes_);
    origin.isEncoded = feeds_ && !isBad_[row] && encodeLists(columns, first + row);
    if (!origin.isEncoded) {
      cells_.clear();
      for (const auto [index, column] : llvm::enumerate(columns))
        column.addRow(first + row, index, cells_, scratch_);
      packCells(cells_, bytes_);
    }
    into.add(bytes_, origin);
  }
}

void RowEncoder::encode(std::span<const TypedCells> columns, int64_t first, int64_t count,
                        Row origin, RowBuffer &into) {
  for (int64_t done = 0; done < count; done += kTileRows, origin.line += kTileRows)
    encodeTile(columns, first + done, std::min(kTileRows, count - done), origin, into);
}

} // namespace shardc::runtime
