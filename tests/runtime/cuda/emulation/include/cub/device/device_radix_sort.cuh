// CUB's own source cannot run on a CPU. A stable sort has one right answer, so this is an exact
// model.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

namespace cub {

// NOLINTNEXTLINE(misc-use-internal-linkage): this is a header, whatever its suffix.
struct DeviceRadixSort {
  // NOLINTBEGIN(readability-identifier-naming)
  static cudaError_t SortPairs(void *scratch, size_t &scratchBytes, const uint32_t *keys,
                               uint32_t *sortedKeys, const uint32_t *values, uint32_t *sortedValues,
                               int count, int begin_bit, int end_bit, cudaStream_t stream);
  // NOLINTEND(readability-identifier-naming)
};

} // namespace cub
