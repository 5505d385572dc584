#pragma once

#include "runtime/kernels/cuda/kernels/grid.cuh"

/// Sums a table's gradient by row, with no atomics. A thread sums one vector of a row, and its
/// neighbours the next ones, so that their accesses coalesce.
namespace shardc::runtime::cuda {
// NOLINTBEGIN(misc-use-internal-linkage): clang-tidy does not know that this is a header.

template <int N> __device__ void addTo(Pack<N> &sum, const float *next) {
  const Pack<N> term = load<N>(next);
  for (int i = 0; i < N; ++i)
    sum.at[i] += term.at[i];
}

template <int N>
__device__ Pack<N> sumTerms(const RowSums &sums, uint32_t begin, uint32_t end, int64_t column) {
  Pack<N> sum{};
#pragma unroll 4
  for (uint32_t term = begin; term < end; ++term) {
    const uint32_t position = sums.runs.starts == nullptr ? term : sums.runs.positions[term];
    const uint32_t list =
        firstNot(1, static_cast<uint32_t>(sums.listCount),
                 [&](uint32_t other) { return sums.lists[other].first <= position; }) -
        1;
    if (const float *gradient = sums.gradients[list]; gradient != nullptr)
      addTo(sum, gradient + (position - sums.lists[list].first) * sums.width + column);
  }
  return sum;
}

/// Where the sum of the piece that starts at this term lies. Of the table's terms, each window of a
/// piece's length has at most two such starts: one of the run that covers the window's first term,
/// and one of a long run that begins later.
__device__ inline float *pieceAt(const RowSums &sums, uint32_t runStart, uint32_t term) {
  const uint32_t offset = term - sums.runs.starts[sums.runs.range->begin];
  const bool beginsLater = term == runStart && offset % kTermsOfAPiece != 0;
  return sums.pieces + (int64_t{offset / kTermsOfAPiece} * 2 + (beginsLater ? 1 : 0)) * sums.width;
}

template <int N> __device__ Pack<N> sumRun(const RowSums &sums, uint32_t run, int64_t column) {
  const uint32_t *starts = sums.runs.starts;
  const uint32_t begin = starts == nullptr ? run : starts[run];
  const uint32_t end = starts == nullptr ? run + 1 : starts[run + 1];
  if (end - begin <= kTermsOfAPiece)
    return sumTerms<N>(sums, begin, end, column);
  Pack<N> sum{};
#pragma unroll 4
  for (uint32_t term = begin; term < end; term += kTermsOfAPiece)
    addTo(sum, pieceAt(sums, begin, term) + column);
  return sum;
}

/// Null for a row that is left out.
__device__ inline float *targetOf(const RowSums &sums, uint32_t run) {
  const int64_t row = sums.runs.keys == nullptr ? run : sums.runs.keys[run] - sums.lists->firstKey;
  const int64_t index = sums.rows == nullptr ? row : sums.rows[row];
  return index < 0 ? nullptr : sums.out + index * sums.stride;
}

/// Calls `use(run, column, sum)` for each vector of each run, in one thread of the grid's layer.
template <int N, typename Use> __device__ void forEachSum(const RowSums &sums, const Use &use) {
  const RunRange range = *sums.runs.range;
  const int64_t vectors = sums.width / N;
  for (int64_t index = threadRank(); index < (range.end - range.begin) * vectors;
       index += threadCount()) {
    const auto run = static_cast<uint32_t>(range.begin + index / vectors);
    const int64_t column = index % vectors * N;
    use(run, column, sumRun<N>(sums, run, column));
  }
}

/// Calls `use(table, n)` for the tables of this layer of the grid, with the floats of each table's
/// vectors as a constant.
template <typename Use> __device__ void forEachTable(const SumsOfTables &all, const Use &use) {
  for (int64_t index = blockIdx.y; index < all.count; index += gridDim.y) {
    const RowSums sums = all.tables[index];
    if (sums.inFours != 0)
      use(sums, std::integral_constant<int, 4>());
    else
      use(sums, std::integral_constant<int, 1>());
  }
}

template <typename Arguments>
cudaError_t launchOverTables(void (*kernel)(Arguments), const Arguments &arguments,
                             const SumsOfTables &sums, cudaStream_t stream) {
  // As many as a large GPU runs at once.
  constexpr int64_t kMostThreads = 1 << 18;
  return launchOver(kernel, arguments, std::min(sums.threads, kMostThreads), stream, sums.count);
}

// NOLINTEND(misc-use-internal-linkage)
} // namespace shardc::runtime::cuda
