#pragma once

#include "runtime/executor/thread_pool.h"

#include <algorithm>

namespace shardc::runtime {

/// A thread's part of each of several loops, as fractions of their lengths. Threads that split a
/// kernel's loops together meet once, and are balanced whatever each loop costs.
struct LoopPart {
  struct Range {
    int64_t begin = 0, end = 0;

    int64_t size() const { return end - begin; }
  };

  double begin = 0, end = 1;

  /// The items of a loop over `count`. Parts meet at multiples of `unit`.
  Range of(int64_t count, int64_t unit = 1) const {
    const auto cutAt = [&](double fraction) {
      return fraction == 1
                 ? count
                 : static_cast<int64_t>(fraction * static_cast<double>(count)) / unit * unit;
    };
    return {.begin = cutAt(begin), .end = cutAt(end)};
  }
  /// The part of the `index`-th of `loops` alike loops, if these are laid end to end.
  LoopPart within(int64_t index, int64_t loops) const {
    const auto scaled = [&](double fraction) {
      return std::clamp(fraction * static_cast<double>(loops) - static_cast<double>(index), 0.0,
                        1.0);
    };
    return {.begin = scaled(begin), .end = scaled(end)};
  }
  /// Parts meet between cache lines.
  Range ofFloats(int64_t count) const { return of(count, /*unit=*/16); }
};

/// All loops together cost about as much as touching `cost` floats.
inline void splitLoops(ThreadPool &pool, int64_t cost, llvm::function_ref<void(LoopPart)> body) {
  cost = std::max<int64_t>(cost, 1);
  pool.split(cost, 1, [&](int64_t begin, int64_t end) {
    const auto whole = static_cast<double>(cost);
    body({.begin = static_cast<double>(begin) / whole, .end = static_cast<double>(end) / whole});
  });
}

} // namespace shardc::runtime
