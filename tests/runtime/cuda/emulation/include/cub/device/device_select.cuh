#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

namespace cub {

// NOLINTNEXTLINE(misc-use-internal-linkage): this is a header, whatever its suffix.
struct DeviceSelect {
  /// Keeps the first key of each run of equal keys, with its value.
  // NOLINTNEXTLINE(readability-identifier-naming)
  static cudaError_t UniqueByKey(void *scratch, size_t &scratchBytes, const uint32_t *keys,
                                 const uint32_t *values, uint32_t *keptKeys, uint32_t *keptValues,
                                 uint32_t *kept, int count, cudaStream_t stream);
};

} // namespace cub
