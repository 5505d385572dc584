#include "tests/runtime/cuda/conformance/ranks.h"

#include "runtime/kernels/cuda/support/nccl_collective.h"
#include "runtime/net/in_process.h"
#include "runtime/roles/topology.h"
#include "tests/runtime/cuda/conformance/gpus.h"

#include <thread>

namespace shardc::test {

using namespace runtime;

Allocation Rank::upload(const std::vector<float> &values) const {
  Allocation memory = queue.allocate(values.size() * sizeof(float));
  queue.upload(memory.get(), values.data(), values.size() * sizeof(float));
  return memory;
}

std::vector<float> Rank::download(const Allocation &memory, size_t count) const {
  std::vector<float> values(count);
  queue.startDownload(values.data(), memory.get(), count * sizeof(float));
  queue.finishDownloads();
  return values;
}

std::vector<std::string> onGpuRanks(int size, const std::function<void(const Rank &)> &work,
                                    Seconds timeout) {
  const ir::Cluster cluster = allreduceCluster(size);
  InProcessNetwork network;
  std::vector<std::string> errors(size);
  const auto runRank = [&](Peer self) {
    const auto channel = network.join({.self = self,
                                       .peers = peersOf(cluster, self),
                                       .timeout = timeout,
                                       .startupTimeout = Seconds(120)});
    try {
      cuda::check(cudaSetDevice(self.index % countGpus()), "cudaSetDevice");
      cuda::Queue queue(/*tf32=*/false);
      channel->connect();
      const auto collective = cuda::openNccl(
          {.channel = *channel, .rank = self.index, .size = size, .timeout = timeout}, queue);
      work({self.index, size, queue, *collective});
      collective->close();
      channel->close();
    } catch (const Error &error) {
      errors[self.index] = error.what();
      channel->abort(error.cause());
    }
  };
  {
    std::vector<std::jthread> threads;
    for (const Peer role : rolesOf(cluster))
      threads.emplace_back(runRank, role);
  }
  return errors;
}

} // namespace shardc::test
