#pragma once

#include "runtime/kernels/cuda/support/queue.h"
#include "runtime/net/collective/collective.h"

#include <functional>
#include <string>
#include <vector>

namespace shardc::test {

struct Rank {
  int number, size;
  runtime::cuda::Queue &queue;
  runtime::Collective &collective;

  runtime::Allocation upload(const std::vector<float> &values) const;
  std::vector<float> download(const runtime::Allocation &memory, size_t count) const;
};

/// Runs `work` on each rank, as threads with a GPU each. Gives each rank's error, or "".
std::vector<std::string> onGpuRanks(int size, const std::function<void(const Rank &)> &work,
                                    runtime::Seconds timeout = runtime::Seconds(120));

} // namespace shardc::test
