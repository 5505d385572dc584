#include "runtime/roles/role_process.h"
#include "runtime/roles/topology.h"
#include "runtime/roles/training.h"
#include "tools/commands/commands.h"
#include "tools/commands/console.h"
#include "tools/commands/devices.h"
#include "tools/commands/load.h"
#include "tools/commands/run_folder.h"
#include "tools/launcher/launcher.h"

#include <llvm/ADT/STLExtras.h>

#include <csignal>

namespace shardc::tools {

using namespace runtime;

/// A list of endpoints also says how many of that role there are.
static void countFrom(const std::vector<std::string> &endpoints, std::optional<int> &count,
                      std::string_view role) {
  if (endpoints.empty())
    return;
  const auto listed = static_cast<int>(endpoints.size());
  if (count.value_or(listed) != listed || listed > ir::kMaxProcessesPerRole)
    throw badInput(fmt::format("--{}-endpoints", role), "this lists {} for {}",
                   counted(listed, "endpoint"),
                   counted(count.value_or(ir::kMaxProcessesPerRole), role))
        .fix(fmt::format("give one HOST:PORT for each {}", role));
  count = listed;
}

static ClusterFlags clusterOf(const RunFlags &flags) {
  ClusterFlags cluster = flags.cluster;
  countFrom(flags.trainerEndpoints, cluster.trainers, "trainer");
  countFrom(flags.serverEndpoints, cluster.servers, "server");
  return withDevices(cluster, flags.device);
}

static LaunchOptions launchOptionsFor(const RunFlags &flags, const ir::Cluster &cluster) {
  LaunchOptions options{.roles = rolesOf(cluster),
                        .peersOf = [cluster](Peer self) { return peersOf(cluster, self); },
                        .timeout = Seconds(flags.timeout),
                        .rolesFile = flags.out.empty() ? "" : rolesFileIn(flags.out)};
  for (const auto [index, endpoint] : llvm::enumerate(flags.trainerEndpoints))
    options.endpoints[Peer::trainer(static_cast<int>(index))] = endpoint;
  for (const auto [index, endpoint] : llvm::enumerate(flags.serverEndpoints))
    options.endpoints[Peer::server(static_cast<int>(index))] = endpoint;
  if (cluster.mode == ir::Mode::Local && !options.endpoints.empty())
    throw badInput("--trainer-endpoints", "a local run listens on no port")
        .fix("leave this out, or give --servers N");
  return options;
}

void runCommand(const RunFlags &flags) {
  // A reader of the progress lines that goes away must not cost the run.
  std::signal(SIGPIPE, SIG_IGN);
  const ir::Module plan = loadPlan(flags.file, clusterOf(flags));
  const LaunchOptions options = launchOptionsFor(flags, plan.cluster);
  const ir::DataSpec &data = jobOf(plan).data;
  TrainingSetup setup = prepareTraining(plan, flags.train.empty() ? data.train : flags.train,
                                        flags.test.empty() ? data.test : flags.test);
  setup.stepLimit = flags.steps;
  setup.outDir = flags.out;
  setup.progress = stderr;
  setup.timeout = options.timeout;

  const int threads = threadsFor(flags.threads, plan.cluster);
  const auto runRole = [&](Peer self, Channel &channel) -> std::string {
    const std::unique_ptr<Device> device = openDevice(flags.device, self.role, self.index, threads);
    if (self.role == ir::Role::Server)
      runServer(setup, self, channel, *device);
    else if (const std::optional<RunResult> result = runTrainer(setup, self, channel, *device))
      return flags.json ? toJson(*result) : describe(*result);
    return "";
  };

  std::optional<RunFolder> folder;
  if (!flags.out.empty())
    folder.emplace(flags.out);
  printResult(plan.cluster.mode == ir::Mode::Local ? runAlone(options.rolesFile, runRole)
                                                   : launch(options, runRole));
}

} // namespace shardc::tools
