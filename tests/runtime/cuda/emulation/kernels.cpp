// The back end's kernels, compiled for the CPU with what nvcc would have built in.
#include "tests/runtime/cuda/emulation/threads.h"

#include <cuda_runtime.h>

#include <bit>
#include <cstring>
#include <utility>

namespace emulated = shardc::test::emulated;

// NOLINTBEGIN(readability-identifier-naming)
static const uint3 &threadIdx = emulated::position().thread, &blockIdx = emulated::position().block;
static const dim3 &blockDim = emulated::position().blockSize;
static const dim3 &gridDim = emulated::position().gridSize;

template <typename T> static T __shfl_sync(unsigned mask, T value, unsigned lane) {
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  bits = emulated::shuffle(mask, bits, lane);
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

template <typename T> static T __shfl_xor_sync(unsigned mask, T value, unsigned distance) {
  return __shfl_sync(mask, value, threadIdx.x ^ distance);
}

static unsigned __float_as_uint(float value) { return std::bit_cast<unsigned>(value); }

/// There is none for floats, whose order would change the bits of a sum.
static unsigned long long atomicAdd(unsigned long long *sum, unsigned long long value) {
  return std::exchange(*sum, *sum + value);
}

template <typename Arguments>
static cudaError_t launchEmulated(const cudaLaunchConfig_t *config, void (*kernel)(Arguments),
                                  const Arguments &arguments) {
  return emulated::launchGrid(*config, &arguments, sizeof arguments, [=] { kernel(arguments); });
}

#undef __shared__
#define __shared__ static
#define __syncthreads() emulated::syncThreads(__LINE__)
#define cudaLaunchKernelEx launchEmulated
// NOLINTEND(readability-identifier-naming)

#include "runtime/kernels/cuda/kernels/all.cu"
#include "runtime/kernels/cuda/kernels/sort.cu"
