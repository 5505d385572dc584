#include "tests/support/harness/threaded_cluster.h"

#include "passes/pipeline.h"
#include "runtime/net/in_process.h"
#include "runtime/roles/role_process.h"
#include "runtime/roles/topology.h"
#include "runtime/roles/training.h"
#include "tests/support/harness/counting_device.h"
#include "tests/support/harness/devices.h"
#include "tests/support/testing.h"
#include "tools/driver/load.h"

#include <filesystem>
#include <mutex>
#include <thread>

namespace shardc::test {

using namespace runtime;

std::string testNameOf(const ir::Cluster &cluster) {
  std::string name = fmt::format("{}_{}", nameOf(cluster.mode), nameOf(cluster.layout));
  std::ranges::replace(name, '-', '_');
  return name;
}

ir::Module compile(const std::string &jobFile, const ir::Cluster &cluster) {
  ir::Module plan = tools::loadJob(jobFile);
  plan.cluster = cluster;
  passes::compileForTraining(plan);
  return plan;
}

Outcome train(const std::string &jobFile, const ir::Cluster &cluster, int threads,
              const std::function<void(Peer, ChannelTap &)> &tap) {
  return trainPlan(compile(jobFile, cluster), threads, tap);
}

static Outcome trainPlanIn(const RunFolders &folders, const ir::Module &plan, int threads,
                           const std::function<void(Peer, ChannelTap &)> &tap) {
  const ir::Cluster &cluster = plan.cluster;
  TrainingSetup setup = prepareTraining(plan, jobOf(plan).data.train, jobOf(plan).data.test);
  setup.outDir = folders.out;
  setup.initFrom = folders.initFrom;

  InProcessNetwork network;
  std::mutex mutex;
  Outcome outcome;
  std::optional<Error> rootError;
  const auto runRole = [&](Peer self) {
    const auto channel =
        std::make_unique<ChannelTap>(network.join({.self = self, .peers = peersOf(cluster, self)}));
    if (tap)
      tap(self, *channel);
    try {
      const auto device = std::make_unique<CountingDevice>(deviceFor(self, threads));
      if (self.role == ir::Role::Server)
        runServer(setup, self, *channel, *device);
      else if (const auto result = runTrainer(setup, self, *channel, *device,
                                              passes::lowerForDevice(setup.plan, device->kind())))
        outcome.result = *result;
      const std::scoped_lock lock(mutex);
      outcome.sent[self] = {.messages = channel->sent().messages + device->sent().messages,
                            .bytes = channel->sent().bytes + device->sent().bytes};
      for (const auto &[edge, calls] : device->calls())
        outcome.collectiveCalls[edge] += calls;
    } catch (const Error &error) {
      const std::scoped_lock lock(mutex);
      if (!rootError || (rootError->fault() == Fault::Peer && error.fault() != Fault::Peer))
        rootError = error;
    }
  };
  {
    std::vector<std::jthread> roles;
    for (const Peer role : rolesOf(cluster))
      roles.emplace_back(runRole, role);
  }
  if (rootError)
    throw Error(*rootError);
  outcome.weights = weightsIn(folders.out);
  return outcome;
}

Outcome trainPlan(const ir::Module &plan, int threads,
                  const std::function<void(Peer, ChannelTap &)> &tap) {
  const TempDir out;
  return trainPlanIn({.out = out.path()}, plan, threads, tap);
}

Outcome trainIn(const RunFolders &folders, const std::string &jobFile, const ir::Cluster &cluster) {
  std::filesystem::create_directories(folders.out);
  return trainPlanIn(folders, compile(jobFile, cluster), /*threads=*/1, {});
}

} // namespace shardc::test
