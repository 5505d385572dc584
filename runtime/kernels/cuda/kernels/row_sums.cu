#include "runtime/kernels/cuda/kernels/row_sums.cuh"

namespace shardc::runtime::cuda {

static __global__ void findRanges(const FindRanges find) {
  const auto runsBelow = [&](uint32_t key) {
    return firstNot(0, *find.runs, [&](uint32_t run) { return find.runKeys[run] < key; });
  };
  for (int64_t index = threadRank(); index < find.count; index += threadCount()) {
    const KeyList list = find.lists[index];
    find.ranges[index] = {runsBelow(list.firstKey), runsBelow(list.firstKey + list.rows)};
  }
}

cudaError_t launch(const FindRanges &arguments, cudaStream_t stream) {
  return launchOver(findRanges, arguments, arguments.count, stream);
}

/// Each window of terms has two places for a piece, as `pieceAt` says.
template <int N> static __device__ void sumPiecesOf(const RowSums &sums) {
  const uint32_t *starts = sums.runs.starts;
  const RunRange range = *sums.runs.range;
  const uint32_t first = starts[range.begin], last = starts[range.end];
  const int64_t vectors = sums.width / N, places = 2 * divideUp(last - first, kTermsOfAPiece);
  for (int64_t index = threadRank(); index < places * vectors; index += threadCount()) {
    const int64_t place = index / vectors, column = index % vectors * N;
    const auto window = static_cast<uint32_t>(first + place / 2 * kTermsOfAPiece);
    const bool beginsLater = place % 2 != 0;
    const uint32_t covered = beginsLater ? window + kTermsOfAPiece - 1 : window;
    const uint32_t next =
        firstNot(range.begin, range.end, [&](uint32_t run) { return starts[run] <= covered; });
    const uint32_t begin = starts[next - 1], end = starts[next];
    if (end - begin <= kTermsOfAPiece || beginsLater != (begin > window))
      continue;
    const uint32_t term =
        beginsLater ? begin
                    : begin + static_cast<uint32_t>(divideUp(window - begin, kTermsOfAPiece)) *
                                  kTermsOfAPiece;
    if (term < end)
      store<N>(pieceAt(sums, begin, term) + column,
               sumTerms<N>(sums, term, std::min(term + kTermsOfAPiece, end), column));
  }
}

static __global__ void sumPieces(const SumPieces pieces) {
  forEachTable(pieces.sums, [](const RowSums &sums, auto n) {
    if (sums.runs.starts != nullptr)
      sumPiecesOf<decltype(n)::value>(sums);
  });
}

cudaError_t launch(const SumPieces &arguments, cudaStream_t stream) {
  SumsOfTables fewer = arguments.sums;
  fewer.threads = divideUp(2 * fewer.threads, kTermsOfAPiece);
  return launchOverTables(sumPieces, arguments, fewer, stream);
}

static __global__ void storeSums(const StoreSums stored) {
  forEachTable(stored.sums, [](const RowSums &sums, auto n) {
    constexpr int kFloats = decltype(n)::value;
    forEachSum<kFloats>(sums, [&](uint32_t run, int64_t column, const Pack<kFloats> &sum) {
      store<kFloats>(targetOf(sums, run) + column, sum);
    });
  });
}

cudaError_t launch(const StoreSums &arguments, cudaStream_t stream) {
  return launchOverTables(storeSums, arguments, arguments.sums, stream);
}

} // namespace shardc::runtime::cuda
