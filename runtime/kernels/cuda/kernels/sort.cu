// Compiled apart from the other kernels, because CUB's may spill registers.
#include "runtime/kernels/cuda/kernels/arguments.h"

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_select.cuh>

#include <algorithm>

namespace shardc::runtime::cuda {

// With no scratch memory, each of CUB's calls only sets the bytes that it needs.
static cudaError_t callCub(const SortKeys &sort, size_t &bytes, cudaStream_t stream) {
  return cub::DeviceRadixSort::SortPairs(sort.scratch, bytes, sort.keys, sort.sortedKeys,
                                         sort.numbers, sort.positions, static_cast<int>(sort.count),
                                         /*begin_bit=*/0, static_cast<int>(sort.bits), stream);
}

static cudaError_t callCub(const EncodeRuns &encode, size_t &bytes, cudaStream_t stream) {
  return cub::DeviceSelect::UniqueByKey(encode.scratch, bytes, encode.sortedKeys, encode.numbers,
                                        encode.runKeys, encode.starts, encode.runs,
                                        static_cast<int>(encode.count), stream);
}

cudaError_t measureScratch(int64_t count, int64_t bits, size_t &bytes) {
  SortKeys sort{};
  EncodeRuns encode{};
  sort.count = encode.count = count;
  sort.bits = bits;
  cudaError_t status = callCub(sort, sort.scratchBytes, nullptr);
  if (status == cudaSuccess)
    status = callCub(encode, encode.scratchBytes, nullptr);
  bytes = std::max(sort.scratchBytes, encode.scratchBytes);
  return status;
}

cudaError_t launch(const SortKeys &arguments, cudaStream_t stream) {
  size_t bytes = arguments.scratchBytes;
  return callCub(arguments, bytes, stream);
}

cudaError_t launch(const EncodeRuns &arguments, cudaStream_t stream) {
  size_t bytes = arguments.scratchBytes;
  return callCub(arguments, bytes, stream);
}

} // namespace shardc::runtime::cuda
