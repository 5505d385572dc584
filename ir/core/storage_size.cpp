#include "ir/core/storage_size.h"

#include "ir/core/module.h"

#include <algorithm>

namespace shardc::ir {

int64_t storedBytes(const Parameter &parameter, int64_t units) {
  const int64_t width = parameter.isTable ? parameter.width() : 1;
  return units * (width * (1 + std::ssize(parameter.state)) + std::ssize(parameter.rowState)) *
         sizeOf(DType::F32);
}

int64_t mostAdmissionCounters(const Parameter &table) {
  if (table.admitAfter == 1)
    return 0;
  constexpr int64_t kLeast = int64_t{1} << 16, kWithoutLimit = int64_t{1} << 24;
  return table.maxRows == 0 ? kWithoutLimit : std::max(table.maxRows, kLeast);
}

/// The index of this many ids and, if they can be evicted, their stamps and eviction lists.
static int64_t bytesToFind(int64_t ids, bool evicts) {
  size_t cells = row_index::kLeastCells;
  while (row_index::mustGrow(ids / row_index::kParts, cells))
    cells = row_index::grown(cells);
  const auto index = static_cast<int64_t>(row_index::kParts * cells * row_index::kCellBytes);
  const int64_t members = ids + ids / eviction::kSpareMembers + ids / eviction::kSortedAhead;
  return index + (evicts ? (ids + members) * int64_t{sizeof(int64_t)} : 0);
}

int64_t bookkeepingBytes(const Parameter &table, int64_t rows, int64_t counters) {
  constexpr int64_t kNumberBytes = sizeof(uint32_t);
  // A snapshot lists the index's cells, numbers the old rows, and copies each counter's three
  // words.
  constexpr int64_t kSavingARow = row_index::kCellBytes + kNumberBytes,
                    kSavingACounter = row_index::kCellBytes + 3 * sizeof(int64_t);
  const int64_t counting = table.admitAfter == 1 ? 0
                                                 : bytesToFind(counters, /*evicts=*/true) +
                                                       counters * (kNumberBytes + kSavingACounter);
  return bytesToFind(rows, table.maxRows > 0 || table.expireAfter > 0) + counting +
         rows * kSavingARow;
}

} // namespace shardc::ir
