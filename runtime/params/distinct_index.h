#pragma once

#include <llvm/ADT/ArrayRef.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <vector>

namespace shardc::runtime {

/// De-duplicates ids, numbering them in the order in which they first occur. Reused from step to
/// step.
class DistinctIndex {
public:
  /// Starts afresh. `distinct` receives each new id, and has room for `most`, which is below 2^32.
  void reset(int64_t *distinct, int64_t most) {
    distinct_ = distinct;
    count_ = 0;
    most_ = most;
    if (isShort())
      clear(shortCells_);
    else
      clear(longCells_);
  }

  /// Appends the new ids to `distinct`, and writes each id's inverse index: its position there.
  void add(llvm::ArrayRef<int64_t> ids, int64_t *inverse) {
    if (isShort())
      addIn(shortCells_, ids, inverse);
    else
      addIn(longCells_, ids, inverse);
  }

  int64_t count() const { return count_; }

private:
  template <typename Cell> static constexpr Cell kEmpty = std::numeric_limits<Cell>::max();

  bool isShort() const { return most_ < kEmpty<uint16_t>; }

  template <typename Cell> void clear(std::vector<Cell> &cells) {
    // A quarter or an eighth full at most, so that nearly every probe ends at its first cell.
    constexpr uint64_t kBytesForAnId = 16;
    const uint64_t size = std::bit_ceil(kBytesForAnId / sizeof(Cell) * most_ + 2);
    shift_ = 64 - std::countr_zero(size);
    cells.assign(size, kEmpty<Cell>);
  }

  template <typename Cell>
  void addIn(std::vector<Cell> &table, llvm::ArrayRef<int64_t> ids, int64_t *inverse) {
    constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    constexpr int kIdsAhead = 16;
    // Copies, which the compiler need not load again after each store.
    Cell *const cells = table.data();
    uint32_t count = count_;
    int64_t *const distinct = distinct_;
    const size_t mask = table.size() - 1;
    const uint32_t most = most_, shift = shift_;
    for (const int64_t &next : ids) {
      const int64_t id = next;
      // Long cells outgrow the cache.
      if (sizeof(Cell) > sizeof(uint16_t) && ids.end() - &next > kIdsAhead)
        __builtin_prefetch(cells +
                           (static_cast<uint64_t>((&next)[kIdsAhead]) * kGoldenRatio >> shift));
      // Whether an id is new is unpredictable, so there is no branch on it: every id is written to
      // the next free position, and an empty cell counts as pointing there.
      if (count < most)
        distinct[count] = id;
      size_t cell = static_cast<uint64_t>(id) * kGoldenRatio >> shift;
      while (distinct[std::min<uint32_t>(cells[cell], count)] != id) [[unlikely]]
        cell = (cell + 1) & mask;
      const uint32_t found = cells[cell];
      *inverse++ = cells[cell] = static_cast<Cell>(std::min(found, count));
      count += static_cast<uint32_t>(found == kEmpty<Cell>);
    }
    count_ = count;
  }

  std::vector<uint16_t> shortCells_;
  std::vector<uint32_t> longCells_;
  int64_t *distinct_ = nullptr;
  uint32_t count_ = 0, most_ = 0, shift_ = 0;
};

} // namespace shardc::runtime
