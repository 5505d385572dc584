#pragma once

#include <algorithm>
#include <cstdint>

namespace shardc::runtime::simd {

template <bool W> [[gnu::always_inline]] inline void prefetch(const float *p) {
  if constexpr (W)
    asm volatile("prefetchw %0" ::"m"(*p));
  else
    __builtin_prefetch(p);
}
/// Asks for a row that will be needed some rows from now, to hide its cache misses.
template <bool W = false>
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
  prefetch<W>(row);
  if (last > 1)
    prefetch<W>(row + last);
  if (last > kFloatsPerLine)
    prefetch<W>(row + kFloatsPerLine);
  if (last > 2 * kFloatsPerLine) {
    prefetch<W>(row + 2 * kFloatsPerLine);
    prefetch<W>(row + std::min(last, 3 * kFloatsPerLine));
  }
}

} // namespace shardc::runtime::simd
