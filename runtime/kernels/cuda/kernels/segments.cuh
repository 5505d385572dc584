#pragma once

#include "runtime/kernels/cuda/kernels/grid.cuh"

namespace shardc::runtime::cuda {
// NOLINTBEGIN(misc-use-internal-linkage): clang-tidy does not know that this is a header.

/// Sums one segment with a whole warp, and calls `use(column, sum)` in one lane for each vector.
/// The lanes that a narrow row leaves over take strands of the terms, since a popular id has
/// hundreds. There are no atomics, so the order of the sum is fixed.
template <int N, typename Use>
__device__ void sumSegment(const Segments &segments, int64_t segment, const Use &use) {
  const int lanes = powerOfTwoFor(segments.width / N, kWarp), ways = kWarp / lanes;
  const int way = lane() / lanes;
  const bool isListed = segments.starts != nullptr;
  const int64_t begin = isListed ? segments.starts[segment] : segment;
  const int64_t end = isListed ? segments.starts[segment + 1] : segment + 1;
  for (int64_t first = 0; first < segments.width; first += int64_t{lanes} * N) {
    const int64_t column = first + int64_t{lane() % lanes} * N;
    const bool isInRow = column < segments.width;
    Pack<N> sum{};
#pragma unroll 4
    for (int64_t index = isInRow ? begin + way : end; index < end; index += ways) {
      const SegmentTerm term =
          isListed ? segments.terms[index] : SegmentTerm{0, static_cast<uint32_t>(index)};
      const Pack<N> next =
          load<N>(segments.sources[term.source] + term.row * segments.width + column);
      for (int i = 0; i < N; ++i)
        sum.at[i] += next.at[i];
    }
    if (end - begin > 1) {
#pragma unroll
      for (int i = 0; i < N; ++i)
        sum.at[i] = sumOverWarp(sum.at[i], lanes);
    }
    if (way == 0 && isInRow)
      use(column, sum);
  }
}

inline int64_t floatsToAlign(const Segments &segments) {
  return segments.misalignment / static_cast<int64_t>(sizeof(float)) | segments.width;
}

// NOLINTEND(misc-use-internal-linkage)
} // namespace shardc::runtime::cuda
