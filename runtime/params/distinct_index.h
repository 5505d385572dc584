#pragma once

#include <llvm/ADT/ArrayRef.h>

#include <algorithm>
#include <bit>
#include <cstdint>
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
    // A quarter full at most, so that nearly every probe ends at its first cell.
    const uint64_t size = std::bit_ceil(static_cast<uint64_t>(4 * most + 2));
    shift_ = 64 - std::countr_zero(size);
    cells_.assign(size, kEmpty);
  }

  /// Appends the new ids to `distinct`, and writes each id's inverse index: its position there.
  void add(llvm::ArrayRef<int64_t> ids, int64_t *inverse) {
    constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    // Copies, which the compiler need not load again after each store.
    uint32_t *const cells = cells_.data(), count = count_;
    int64_t *const distinct = distinct_;
    const size_t mask = cells_.size() - 1;
    const uint32_t most = most_, shift = shift_;
    for (const int64_t id : ids) {
      // Whether an id is new is unpredictable, so there is no branch on it: every id is written to
      // the next free position, and an empty cell counts as pointing there.
      if (count < most)
        distinct[count] = id;
      size_t cell = static_cast<uint64_t>(id) * kGoldenRatio >> shift;
      while (distinct[std::min(cells[cell], count)] != id) [[unlikely]]
        cell = (cell + 1) & mask;
      const uint32_t found = cells[cell];
      *inverse++ = cells[cell] = std::min(found, count);
      count += static_cast<uint32_t>(found == kEmpty);
    }
    count_ = count;
  }

  int64_t count() const { return count_; }

private:
  static constexpr uint32_t kEmpty = ~uint32_t{0};

  std::vector<uint32_t> cells_;
  int64_t *distinct_ = nullptr;
  uint32_t count_ = 0, most_ = 0, shift_ = 0;
};

} // namespace shardc::runtime
