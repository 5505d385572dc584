#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

namespace shardc::runtime {

/// Numbers ids in the order that they are first seen. Reused from step to step.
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

  int64_t placeOf(int64_t id) {
    constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    // Whether an id is new is a coin toss, so no branch asks: it is written as if it were, and an
    // empty cell counts as pointing there.
    if (count_ < most_)
      distinct_[count_] = id;
    const size_t mask = cells_.size() - 1;
    for (size_t cell = static_cast<uint64_t>(id) * kGoldenRatio >> shift_;;
         cell = (cell + 1) & mask) {
      const uint32_t found = cells_[cell], place = std::min(found, count_);
      if (distinct_[place] == id) [[likely]] {
        cells_[cell] = place;
        count_ += static_cast<uint32_t>(found == kEmpty);
        return place;
      }
    }
  }

  int64_t count() const { return count_; }

private:
  static constexpr uint32_t kEmpty = ~uint32_t{0};

  std::vector<uint32_t> cells_;
  int64_t *distinct_ = nullptr;
  uint32_t count_ = 0, most_ = 0;
  int shift_ = 0;
};

} // namespace shardc::runtime
