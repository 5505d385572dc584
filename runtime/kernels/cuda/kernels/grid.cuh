#pragma once

#include "runtime/kernels/common/formulas/scalar_math.h"
#include "runtime/kernels/cuda/kernels/arguments.h"

#include <cuda_runtime.h>

#include <algorithm>
#include <cmath>

/// How kernels split their work over threads, and read memory in vectors.
namespace shardc::runtime::cuda {
// NOLINTBEGIN(misc-use-internal-linkage): clang-tidy does not know that this is a header.

inline constexpr int kWarp = 32, kBlock = 256;
inline constexpr unsigned kAllLanes = 0xffffffff;

constexpr int64_t divideUp(int64_t a, int64_t b) { return (a + b - 1) / b; }

/// The least power of two that is at least `wanted`, or `most` if that is smaller.
constexpr int powerOfTwoFor(int64_t wanted, int most) {
  int power = 1;
  while (power < wanted && power < most)
    power *= 2;
  return power;
}

/// Starts whole warps, and at most `layers` copies of them along y. Kernels stride over their work,
/// since there may be fewer threads than were asked for.
template <typename Arguments>
cudaError_t launchOver(void (*kernel)(Arguments), const Arguments &arguments, int64_t threads,
                       cudaStream_t stream, int64_t layers = 1) {
  constexpr int64_t kMostBlocks = 65535;
  if (threads == 0 || layers == 0)
    return cudaSuccess;
  cudaLaunchConfig_t config{};
  config.blockDim = dim3(std::min<int64_t>(divideUp(threads, kWarp) * kWarp, kBlock));
  config.gridDim =
      dim3(std::min(divideUp(threads, kBlock), kMostBlocks), std::min(layers, kMostBlocks));
  config.stream = stream;
  return cudaLaunchKernelEx(&config, kernel, arguments);
}

__device__ inline int64_t threadRank() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ inline int64_t threadCount() { return int64_t{gridDim.x} * blockDim.x; }
__device__ inline int lane() { return static_cast<int>(threadIdx.x % kWarp); }

__device__ inline int64_t sizeOf(const Count &count) {
  return count.actual == nullptr ? count.most : *count.actual;
}

__device__ inline int64_t rowOf(const RowChoice &choice, int64_t item) {
  if (choice.keys == nullptr)
    return choice.rows == nullptr ? item : choice.rows[item];
  const uint32_t row = choice.keys[choice.list->first + item] - choice.list->firstKey;
  return row < choice.list->rows ? int64_t{row} : -1;
}

/// The first index from `begin` to `end` that is not `before`, where all that are come first.
template <typename Before>
__device__ uint32_t firstNot(uint32_t begin, uint32_t end, const Before &before) {
  while (begin < end) {
    const uint32_t middle = begin + (end - begin) / 2;
    if (before(middle))
      begin = middle + 1;
    else
      end = middle;
  }
  return begin;
}

/// The sum over each team of so many neighbouring lanes. All lanes of the warp call it, and get it.
template <typename T> __device__ T sumOverWarp(T value, int lanes = kWarp) {
  for (int distance = lanes / 2; distance > 0; distance /= 2)
    value += __shfl_xor_sync(kAllLanes, value, distance);
  return value;
}

/// A NaN wins.
__device__ inline float largerOf(float a, float b) {
  return formula::Max::apply(formula::ScalarMath(), a, b);
}

/// N floats that one instruction loads or stores.
template <int N> struct alignas(N * sizeof(float)) Pack {
  std::array<float, N> at;
};

template <int N> __device__ Pack<N> load(const float *from) {
  return *reinterpret_cast<const Pack<N> *>(from);
}
template <int N> __device__ void store(float *to, const Pack<N> &pack) {
  *reinterpret_cast<Pack<N> *>(to) = pack;
}

inline int64_t offsetOf(const void *address) {
  return static_cast<int64_t>(reinterpret_cast<uintptr_t>(address) / sizeof(float));
}

/// Calls `use` with the widest N, as a constant, that divides all the offsets and sizes that were
/// or-ed into `floats`.
template <typename Use> cudaError_t withWidestPack(int64_t floats, const Use &use) {
  if (floats % 4 == 0)
    return use(std::integral_constant<int, 4>());
  if (floats % 2 == 0)
    return use(std::integral_constant<int, 2>());
  return use(std::integral_constant<int, 1>());
}

// NOLINTEND(misc-use-internal-linkage)
} // namespace shardc::runtime::cuda
