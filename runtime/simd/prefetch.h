#pragma once

#include <algorithm>
#include <cstdint>

namespace shardc::runtime::simd {

/// `Exclusive` also takes the line from other cores' caches, so that a store need not wait for
/// that. It is only for x86 processors that have `prefetchw`.
enum class Fetch : uint8_t { Shared, Exclusive };

template <Fetch Kind> [[gnu::always_inline]] inline void prefetch(const float *address) {
  if constexpr (Kind == Fetch::Exclusive)
    asm volatile("prefetchw %a0" : : "p"(address));
  else
    __builtin_prefetch(address);
}

/// Asks for the start of a row that will be needed some rows from now, to hide its cache misses.
template <Fetch Kind = Fetch::Shared>
[[gnu::always_inline]] inline void prefetchAhead(const float *rows, int64_t stride, int64_t width,
                                                 const int64_t *indices, int64_t index,
                                                 int64_t count) {
  constexpr int64_t kFloatsPerLine = 16, kMostFloats = 64;
  // A narrow row takes a nanosecond or two, and memory takes over a hundred to answer.
  const int64_t ahead = width <= 2 ? 128 : 64;
  if (index + ahead >= count)
    return;
  const float *row = rows + indices[index + ahead] * stride;
  const int64_t last = std::min(width, kMostFloats) - 1;
  prefetch<Kind>(row);
  if (last > 1)
    prefetch<Kind>(row + last);
  if (last > kFloatsPerLine)
    prefetch<Kind>(row + kFloatsPerLine);
  if (last > 2 * kFloatsPerLine) {
    prefetch<Kind>(row + 2 * kFloatsPerLine);
    prefetch<Kind>(row + std::min(last, 3 * kFloatsPerLine));
  }
}

} // namespace shardc::runtime::simd
