#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <functional>

namespace shardc::test::emulated {

/// Where the thread that is running lies in its grid.
struct Position {
  uint3 thread, block;
  dim3 blockSize, gridSize;
};
Position &position();

/// Checks CUDA's limits, and queues `thread` to be run for each thread of the grid.
cudaError_t launchGrid(const cudaLaunchConfig_t &config, const void *arguments, size_t bytes,
                       std::function<void()> thread);

void syncThreads(int line);
/// Gives the `value` of the lane `source`, once the whole warp has called.
uint64_t shuffle(unsigned mask, uint64_t value, unsigned source);

} // namespace shardc::test::emulated
