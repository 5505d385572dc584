// Neighbouring threads take neighbouring vectors of a row, so that their accesses coalesce.
#include "runtime/kernels/cuda/kernels/grid.cuh"

namespace shardc::runtime::cuda {

template <int N> static __global__ void moveRows(const MoveRows move) {
  const int64_t floats = sizeOf(move.count) * move.width;
  for (int64_t index = threadRank() * N; index < floats; index += threadCount() * N) {
    const int64_t item = index / move.width, row = rowOf(move.choice, item);
    const int64_t cell = row * move.stride + (index - item * move.width);
    if (move.writesTable == 0)
      store<N>(move.list + index, row < 0 ? Pack<N>{} : load<N>(move.table + cell));
    else if (row >= 0)
      store<N>(move.table + cell, load<N>(move.list + index));
  }
}

cudaError_t launch(const MoveRows &arguments, cudaStream_t stream) {
  return withWidestPack(offsetOf(arguments.table) | offsetOf(arguments.list) | arguments.stride |
                            arguments.width,
                        [&](auto n) {
                          return launchOver(moveRows<decltype(n)::value>, arguments,
                                            arguments.count.most * arguments.width / n, stream);
                        });
}

static __device__ int64_t startOf(const Lists &lists, int64_t list) {
  return lists.starts == nullptr ? list * lists.length : lists.starts[list];
}

static __device__ float divisorOf(PoolKind kind, int64_t length) {
  const auto count = static_cast<float>(length);
  if (kind == PoolKind::Mean)
    return count;
  return kind == PoolKind::Sqrt ? sqrtf(count) : 1;
}

template <int N> static __device__ Pack<N> itemOf(const Pool &pool, int64_t item, int64_t column) {
  const int64_t row = rowOf(pool.choice, item);
  return row < 0 ? Pack<N>{} : load<N>(pool.values + row * pool.stride + column);
}

template <int N>
static __device__ Pack<N> poolList(const Pool &pool, int64_t begin, int64_t end, int64_t column) {
  Pack<N> result = itemOf<N>(pool, pool.kind == PoolKind::Last ? end - 1 : begin, column);
  if (pool.kind == PoolKind::First || pool.kind == PoolKind::Last)
    return result;
#pragma unroll 4
  for (int64_t item = begin + 1; item < end; ++item) {
    const Pack<N> next = itemOf<N>(pool, item, column);
    for (int i = 0; i < N; ++i)
      result.at[i] = pool.kind == PoolKind::Max ? largerOf(result.at[i], next.at[i])
                                                : result.at[i] + next.at[i];
  }
  for (int i = 0; i < N; ++i)
    result.at[i] /= divisorOf(pool.kind, end - begin);
  return result;
}

template <int N> static __global__ void poolLists(const Pool pool) {
  const Lists &lists = pool.lists;
  Pack<N> empty;
  for (int i = 0; i < N; ++i)
    empty.at[i] = pool.empty;
  for (int64_t index = threadRank() * N; index < lists.count * lists.width;
       index += threadCount() * N) {
    const int64_t list = index / lists.width;
    const int64_t begin = startOf(lists, list), end = startOf(lists, list + 1);
    store<N>(pool.out + index,
             begin == end ? empty : poolList<N>(pool, begin, end, index - list * lists.width));
  }
}

cudaError_t launch(const Pool &arguments, cudaStream_t stream) {
  const Lists &lists = arguments.lists;
  return withWidestPack(offsetOf(arguments.values) | offsetOf(arguments.out) | lists.width |
                            arguments.stride,
                        [&](auto n) {
                          return launchOver(poolLists<decltype(n)::value>, arguments,
                                            lists.count * lists.width / n, stream);
                        });
}

/// The one item that gets the gradient, or -1 if all share it.
static __device__ int64_t chosenItem(const Unpool &unpool, int64_t begin, int64_t end,
                                     int64_t column) {
  if (unpool.kind == PoolKind::First)
    return begin;
  if (unpool.kind != PoolKind::Max)
    return unpool.kind == PoolKind::Last ? end - 1 : -1;
  int64_t best = begin;
  for (int64_t item = begin + 1; item < end; ++item) {
    const float value = unpool.values[item * unpool.lists.width + column];
    if (value > unpool.values[best * unpool.lists.width + column] || std::isnan(value))
      best = item;
  }
  return best;
}

static __global__ void unpoolLists(const Unpool unpool) {
  const Lists &lists = unpool.lists;
  for (int64_t index = threadRank(); index < lists.count * lists.width; index += threadCount()) {
    const int64_t list = index / lists.width, column = index - list * lists.width;
    const int64_t begin = startOf(lists, list), end = startOf(lists, list + 1);
    const int64_t chosen = chosenItem(unpool, begin, end, column);
    const float share = unpool.gradient[index] / divisorOf(unpool.kind, end - begin);
    for (int64_t item = begin; item < end; ++item)
      unpool.out[item * lists.width + column] = chosen < 0 || item == chosen ? share : 0;
  }
}

cudaError_t launch(const Unpool &arguments, cudaStream_t stream) {
  return launchOver(unpoolLists, arguments, arguments.lists.count * arguments.lists.width, stream);
}

} // namespace shardc::runtime::cuda
