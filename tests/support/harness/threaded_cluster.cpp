#include "tests/support/harness/threaded_cluster.h"

#include "passes/pipeline.h"
#include "runtime/checkpoint/checkpoint.h"
#include "tests/support/harness/counting_device.h"
#include "tests/support/harness/devices.h"
#include "tests/support/testing.h"
#include "tools/driver/driver.h"
#include "tools/driver/load.h"

#include <mutex>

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
  std::mutex mutex;
  Outcome outcome;
  const auto host = [&](Peer self, std::unique_ptr<Channel> link,
                        llvm::function_ref<void(Channel &, Device &)> run) {
    ChannelTap channel(std::move(link));
    if (tap)
      tap(self, channel);
    CountingDevice device(deviceFor(self, threads));
    run(channel, device);
    const std::scoped_lock lock(mutex);
    outcome.sent[self] = {.messages = channel.sent().messages + device.sent().messages,
                          .bytes = channel.sent().bytes + device.sent().bytes};
    for (const auto &[edge, calls] : device.calls())
      outcome.collectiveCalls[edge] += calls;
  };
  const auto passOnDiagnostics = [handler = DiagnosticScope::current()](const RunEvent &event) {
    if (const auto *diagnostic = std::get_if<Diagnostic>(&event))
      handler(*diagnostic);
  };
  const tools::CheckpointOptions checkpoints{
      .out = folders.out, .resume = hasCheckpoint(folders.out), .initFrom = folders.initFrom};
  outcome.result =
      tools::train(plan, {.checkpoints = checkpoints, .host = host}, passOnDiagnostics).value();
  outcome.weights = weightsIn(folders.out);
  return outcome;
}

Outcome trainPlan(const ir::Module &plan, int threads,
                  const std::function<void(Peer, ChannelTap &)> &tap) {
  const TempDir out;
  return trainPlanIn({.out = out.path()}, plan, threads, tap);
}

Outcome trainIn(const RunFolders &folders, const std::string &jobFile, const ir::Cluster &cluster) {
  return trainPlanIn(folders, compile(jobFile, cluster), /*threads=*/1, {});
}

} // namespace shardc::test
