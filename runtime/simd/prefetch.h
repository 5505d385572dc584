#pragma once

#include <algorithm>
#include <cstdint>

namespace shardc::runtime::simd {

/// Asks for a row that will be needed some rows from now, to hide its cache misses.
[[gnu::always_inline]] inline void prefetchAhead(const float *rows, int64_t stride, int64_t width,
                                                 const int64_t *indices, int64_t index,
                                                 int64_t count) {
  constexpr int64_t kFloatsPerLine = 16, kMostFloats = 64;
  // A narrow row takes a nanosecond or two, and memory takes over a hundred to answer.
  const int64_t ahead = width <= 2 ? 128 : width < kMostFloats ? 64 : 32;
  if (index + ahead >= count)
    return;
  const float *row = rows + indices[index + ahead] * stride;
  const int64_t last = std::min(width, kMostFloats) - 1;
  for (int64_t offset = 0; offset < last; offset += kFloatsPerLine)
    __builtin_prefetch(row + offset);
  __builtin_prefetch(row + last);
}

} // namespace shardc::runtime::simd
