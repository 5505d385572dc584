#pragma once

#include "runtime/data/text/plain_cells.h"

#include <llvm/Support/Allocator.h>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

namespace shardc::runtime {

/// One feature of a `libsvm` row.
struct IndexedValue {
  static constexpr double kUnparsed = std::numeric_limits<double>::quiet_NaN();

  uint64_t index = 0;
  double value = kUnparsed;
  const char *start = nullptr, *colon = nullptr, *end = nullptr;

  std::string_view indexText() const { return {start, colon}; }
  std::string_view valueText() const { return {colon + 1, end}; }
};

/// One row's cells, for each wanted column in the order that they came. All share one array, which
/// keeps its memory, so only a row with more cells than any before it allocates.
class CellLists {
public:
  explicit CellLists(size_t columns) : lists_(columns) {}

  void clear() {
    cells_.clear();
    pairs.clear();
    copies_.Reset();
    std::ranges::fill(lists_, List{});
  }

  void add(size_t column, std::string_view text) {
    List &list = lists_[column];
    const auto position = static_cast<uint32_t>(cells_.size());
    (list.count++ == 0 ? list.first : cells_[list.last].next) = position;
    list.last = position;
    cells_.push_back({.text = text});
  }

  /// For text that will not last, or is not followed by kPlainCellSlack readable bytes.
  void addCopy(size_t column, std::string_view text) {
    char *const copy = copies_.Allocate<char>(text.size() + kPlainCellSlack);
    std::fill_n(std::ranges::copy(text, copy).out, kPlainCellSlack, '\n');
    add(column, {copy, text.size()});
  }

  /// Says that the column's cells are the values of one list, which the file has split already.
  void markAsList(size_t column) { lists_[column].isList = true; }

  size_t columns() const { return lists_.size(); }
  size_t count(size_t column) const { return lists_[column].count; }
  bool isList(size_t column) const { return lists_[column].isList; }
  /// The column must have a cell.
  std::string_view front(size_t column) const { return cells_[lists_[column].first].text; }

  template <typename Visit> void forEach(size_t column, const Visit &visit) const {
    uint32_t position = lists_[column].first;
    for (size_t left = count(column); left > 0; --left, position = cells_[position].next)
      visit(cells_[position].text);
  }

  std::vector<IndexedValue> pairs;

private:
  struct Cell {
    std::string_view text;
    uint32_t next = 0;
  };
  struct List {
    uint32_t first = 0, last = 0, count = 0;
    bool isList = false;
  };

  std::vector<Cell> cells_;
  std::vector<List> lists_;
  llvm::BumpPtrAllocatorImpl<llvm::MallocAllocator, 64 << 10> copies_;
};

} // namespace shardc::runtime
