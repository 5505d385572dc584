#include "ir/support/mapped_pages.h"
#include "passes/pipeline.h"
#include "runtime/checkpoint/checkpoint.h"
#include "runtime/metrics/trace.h"
#include "runtime/metrics/training_log.h"
#include "runtime/roles/role_process.h"
#include "runtime/roles/topology.h"
#include "runtime/roles/training.h"
#include "tools/cli/commands.h"
#include "tools/cli/console.h"
#include "tools/driver/devices.h"
#include "tools/driver/links.h"
#include "tools/driver/load.h"
#include "tools/driver/membership.h"
#include "tools/driver/run_checks.h"
#include "tools/driver/run_folder.h"
#include "tools/launcher/launcher.h"
#include "tools/launcher/signal_watch.h"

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

static ClusterFlags clusterOf(const RunFlags &flags, bool isWholeJob) {
  ClusterFlags cluster = flags.cluster;
  countFrom(flags.trainerEndpoints, cluster.trainers, "trainer");
  countFrom(flags.serverEndpoints, cluster.servers, "server");
  // In a cluster, --devices lists only those of one machine.
  return isWholeJob ? withDevices(cluster, flags.device) : cluster;
}

static LaunchOptions launchOptionsFor(const RunFlags &flags, const TrainingSetup &setup) {
  const ir::Cluster &cluster = setup.plan.cluster;
  LaunchOptions options{.roles = rolesOf(cluster),
                        .peersOf = [cluster](Peer self) { return peersOf(cluster, self); },
                        .links = linkOptionsFor(flags, setup),
                        .rolesFile = flags.out.empty() ? "" : rolesFileIn(flags.out),
                        .maxRestarts = flags.maxRestarts.value_or(0),
                        .savesOnSignal = !flags.out.empty()};
  for (const auto [index, endpoint] : llvm::enumerate(flags.trainerEndpoints))
    options.endpoints[Peer::trainer(static_cast<int>(index))] = endpoint;
  for (const auto [index, endpoint] : llvm::enumerate(flags.serverEndpoints))
    options.endpoints[Peer::server(static_cast<int>(index))] = endpoint;
  if (cluster.mode == ir::Mode::Local && !options.endpoints.empty())
    throw badInput("--trainer-endpoints", "a local run listens on no port")
        .fix("leave this out, or give --servers N");
  return options;
}

static TrainingSetup setupFor(const ir::Module &plan, const RunFlags &flags, bool readsData) {
  const ir::DataSpec &data = jobOf(plan).data;
  TrainingSetup setup = readsData
                            ? prepareTraining(plan, flags.train.empty() ? data.train : flags.train,
                                              flags.test.empty() ? data.test : flags.test)
                            : TrainingSetup{.plan = plan};
  setup.stepLimit = flags.steps;
  setup.outDir = flags.out;
  setup.progress = stderr;
  setup.timeout = Seconds(flags.timeout);
  setup.checkpointEvery = flags.checkpointEvery;
  if (flags.checkpointSeconds)
    setup.checkpointPeriod = Seconds(*flags.checkpointSeconds);
  setup.keptCheckpoints = flags.keepCheckpoints;
  setup.initFrom = flags.initFrom;
  setup.takesNewFeatures = flags.takesNewFeatures;
  setup.traceFile = flags.trace;
  setup.stopRequest = &stopRequest();
  return setup;
}

/// The step of the checkpoint from which the job would start again.
static std::optional<int64_t> lastSavedStep(const std::string &outDir) {
  const std::vector<int64_t> steps = outDir.empty() ? ir::Ints{} : checkpointSteps(outDir);
  return steps.empty() ? std::nullopt : std::optional(steps.back());
}

static void announceRestart(const RunFlags &flags, int generation, const Error &error) {
  const std::optional<int64_t> step = lastSavedStep(flags.out);
  warn(error.place(), error.cause());
  remark("", fmt::format("restart {} of at most {}: every role goes back to {}", generation,
                         flags.maxRestarts.value_or(0),
                         step ? "the checkpoint " + checkpointFolder(flags.out, *step)
                              : "the beginning, since there is no checkpoint yet"));
}

static std::unique_ptr<Device> deviceFor(Peer self, const RunFlags &flags,
                                         const ir::Cluster &cluster, bool isWholeJob) {
  if (isWholeJob)
    return openDevice(flags.device, self.role, self.index, threadsFor(flags.threads, cluster));
  const auto [before, all] = trainersBeside(self, flags);
  return openDevice(flags.device, self.role, before,
                    flags.threads.value_or(threadsAmong(std::max(all, 1), coresOfThisProcess())));
}

/// Trouble with the file must not hide the error that ended the run.
static void writeRescuedTrace(const std::string &file, const std::vector<std::string> &parts) {
  try {
    if (!parts.empty())
      writeTrace(file, parts);
  } catch (const Error &error) {
    warn(error.place(), error.cause());
  }
}

/// Runs the role `only`, or else all of them, and gives what is to be printed.
static std::string runRoles(const RunFlags &flags, TrainingSetup setup, LaunchOptions options,
                            std::optional<Peer> only) {
  std::vector<std::string> rescued;
  if (!flags.trace.empty() && only.value_or(kChief) == kChief) {
    setup.rescueTrace = [&](std::string part) { rescued.push_back(std::move(part)); };
    options.lastWords = &rescued;
  }
  int restarts = 0;
  options.onRestart = [&](int generation, const Error &error) {
    restarts = generation;
    announceRestart(flags, generation, error);
    // The initial values are read from the plan or the model once more.
    if (!lastSavedStep(flags.out))
      checkMappedFiles();
  };
  const RoleMain runRole = [&](Peer self, Channel &channel) -> std::string {
    const std::unique_ptr<Device> device = deviceFor(self, flags, setup.plan.cluster, !only);
    if (self.role == ir::Role::Server) {
      runServer(setup, self, channel, *device);
    } else if (std::optional<RunResult> result =
                   runTrainer(setup, self, channel, *device,
                              passes::lowerForDevice(setup.plan, device->kind()))) {
      result->restarts = restarts;
      return flags.json ? toJson(*result) : describe(*result);
    }
    return "";
  };
  try {
    return only ? joinAs(*only, options, runRole) : launch(options, runRole);
  } catch (const Error &error) {
    writeRescuedTrace(flags.trace, rescued);
    const std::optional<int64_t> step = lastSavedStep(flags.out);
    if (!step || error.fault() == Fault::BadInput)
      throw;
    throw error.note(
        checkpointFolder(flags.out, *step),
        fmt::format("this checkpoint has step {}, and --resume goes on from it", *step));
  }
}

/// They may be as large as the tables. Forked processes share them until the last one lets go.
static void dropInitialValues(ir::Module &plan) {
  for (ir::Parameter &parameter : plan.parameters)
    parameter.initial = parameter.initialIds = {};
}

static void runJob(RunFlags flags) {
  const std::optional<Membership> membership = findMembership(flags);
  ir::Module plan =
      loadPlan(flags.file, clusterOf(flags, !membership), flags.resume && hasCheckpoint(flags.out));
  std::optional<Peer> only;
  if (membership)
    only = placeIn(plan, *membership, flags);

  // The other roles of a cluster follow trainer 0 in all that concerns the folder.
  const bool leads = only.value_or(kChief) == kChief;
  if (leads)
    checkOutputFlags(flags);
  TrainingSetup setup = setupFor(plan, flags, only.value_or(kChief).role == ir::Role::Trainer);
  LaunchOptions options = launchOptionsFor(flags, setup);
  // A restart may have to begin from them again.
  if (options.maxRestarts == 0)
    setup.onStarted = options.onForked = [&plan] { dropInitialValues(plan); };
  if (membership)
    options.links.jobId = membership->jobId;
  std::optional<RunFolder> folder;
  if (leads && !flags.out.empty())
    folder.emplace(flags.out, flags.resume);
  if (leads)
    checkStartingPoint(setup);
  printResult(runRoles(flags, std::move(setup), std::move(options), only));
}

void runCommand(const RunFlags &flags) {
  // A reader of the progress lines that goes away must not cost the run.
  std::signal(SIGPIPE, SIG_IGN);
  runJob(flags);
}

} // namespace shardc::tools
