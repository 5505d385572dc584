#include "tests/runtime/cuda/conformance/ranks.h"

#include "runtime/net/in_process.h"
#include "runtime/roles/topology.h"
#include "tests/runtime/cuda/conformance/gpus.h"

#include <thread>

namespace shardc::test {

using namespace runtime;

Allocation Rank::upload(const std::vector<float> &values) const {
  Allocation memory = device.allocate(values.size() * sizeof(float));
  device.upload(memory.get(), values.data(), values.size() * sizeof(float));
  return memory;
}

std::vector<float> Rank::download(const Allocation &memory, size_t count) const {
  std::vector<float> values(count);
  device.startDownload(values.data(), memory.get(), count * sizeof(float));
  device.finishDownloads();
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
      const auto device = openBackEnd(self.index);
      channel->connect();
      const auto collective = device->openCollective(
          {.channel = *channel, .rank = self.index, .size = size, .timeout = timeout});
      work({self.index, size, *device, *collective});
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
