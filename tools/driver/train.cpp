#include "ir/support/mapped_pages.h"
#include "runtime/checkpoint/checkpoint.h"
#include "runtime/metrics/trace.h"
#include "runtime/metrics/training_log.h"
#include "runtime/roles/data_agreement.h"
#include "runtime/roles/metrics_endpoint.h"
#include "runtime/roles/topology.h"
#include "tools/driver/devices.h"
#include "tools/driver/driver.h"
#include "tools/driver/hosting.h"
#include "tools/driver/library_call.h"
#include "tools/driver/links.h"
#include "tools/driver/load.h"
#include "tools/driver/membership.h"
#include "tools/driver/option_checks.h"
#include "tools/driver/role.h"
#include "tools/driver/run_checks.h"
#include "tools/driver/run_folder.h"

#include <llvm/ADT/STLExtras.h>

#include <mutex>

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

static ClusterOptions clusterOf(const TrainOptions &options, bool isWholeJob) {
  ClusterOptions cluster = options.cluster;
  countFrom(options.network.trainerEndpoints, cluster.trainers, "trainer");
  countFrom(options.network.serverEndpoints, cluster.servers, "server");
  // In a cluster, --devices lists only the GPUs of one machine.
  return isWholeJob ? withDevices(cluster, options.device) : cluster;
}

static LaunchOptions launchOptionsFor(const TrainOptions &options, const TrainingSetup &setup) {
  const ir::Cluster &cluster = setup.plan.cluster;
  const std::string &out = options.checkpoints.out;
  LaunchOptions launch{.roles = rolesOf(cluster),
                       .peersOf = [cluster](Peer self) { return peersOf(cluster, self); },
                       .links = linkOptionsFor(options.network, setup.plan),
                       .rolesFile = out.empty() ? "" : rolesFileIn(out),
                       .maxRestarts = options.maxRestarts,
                       .stop = options.stop,
                       .savesOnStop = !out.empty()};
  for (const auto [index, endpoint] : llvm::enumerate(options.network.trainerEndpoints))
    launch.endpoints[Peer::trainer(static_cast<int>(index))] = endpoint;
  for (const auto [index, endpoint] : llvm::enumerate(options.network.serverEndpoints))
    launch.endpoints[Peer::server(static_cast<int>(index))] = endpoint;
  for (const Peer role : launch.roles)
    if (const std::optional<Endpoint> endpoint = metricsEndpointOf(setup, role))
      launch.metricsEndpoints[role] = *endpoint;
  if (cluster.mode == ir::Mode::Local && !launch.endpoints.empty())
    throw badInput("--trainer-endpoints", "a local run listens on no port")
        .fix("leave this out, or give --servers N");
  return launch;
}

/// The step of the checkpoint from which the job would start again.
static std::optional<int64_t> lastSavedStep(const std::string &outDir) {
  const std::vector<int64_t> steps = outDir.empty() ? ir::Ints{} : checkpointSteps(outDir);
  return steps.empty() ? std::nullopt : std::optional(steps.back());
}

static void prepareRestart(const TrainingSetup &setup, int restarts, int maxRestarts,
                           const Error &error) {
  const std::optional<int64_t> step = lastSavedStep(setup.outDir);
  warn(error.place(), error.cause());
  remark("",
         fmt::format("restart {} of at most {}: every role goes back to {}", restarts, maxRestarts,
                     step ? "the checkpoint " + checkpointFolder(setup.outDir, *step)
                          : "the beginning, since there is no checkpoint yet"));
  setup.onEvent(Restarted{.restarts = restarts, .step = step.value_or(0)});
  // Without a checkpoint, the roles read the initial values from their files once more.
  if (!step)
    for (const ir::Parameter &parameter : setup.plan.parameters)
      checkMappedFileAt(parameter.initial.view().data());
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

static std::optional<RunResult> hostRoles(const PreparedRun &run, std::optional<Peer> only,
                                          int folderLock) {
  if (only)
    return runAsMember(run, *only);
  if (run.options.host || (run.launch.roles.size() == 1 && run.options.maxRestarts == 0))
    return runInThreads(run);
  return runInProcesses(run, folderLock);
}

/// Runs the role `only`, or else all roles, and keeps what a failure leaves of the run.
static std::optional<RunResult> runRoles(const PreparedRun &run, std::optional<Peer> only,
                                         int folderLock) {
  TrainingSetup &setup = run.setup;
  std::mutex mutex;
  std::vector<std::string> rescued;
  if (!setup.traceFile.empty() && only.value_or(kChief) == kChief) {
    setup.rescueTrace = [&](std::string part) {
      const std::scoped_lock lock(mutex);
      rescued.push_back(std::move(part));
    };
    run.launch.lastWords = &rescued;
  }
  int restarts = 0;
  run.launch.onRestart = [&](int generation, const Error &error) {
    restarts = generation;
    prepareRestart(setup, restarts, run.options.maxRestarts, error);
  };
  try {
    std::optional<RunResult> result = hostRoles(run, only, folderLock);
    if (result)
      result->restarts = restarts;
    return result;
  } catch (const Error &error) {
    writeRescuedTrace(setup.traceFile, rescued);
    const std::optional<int64_t> step = lastSavedStep(setup.outDir);
    if (!step || error.fault() == Fault::BadInput)
      throw;
    throw UnfinishedRun(
        error.note(checkpointFolder(setup.outDir, *step),
                   fmt::format("this checkpoint has step {}, and --resume goes on from it", *step)),
        *step);
  }
}

static std::optional<RunResult> trainJob(Source source, TrainOptions options,
                                         const EventListener &emit) {
  checkRanges(options);
  const CheckpointOptions &checkpoints = options.checkpoints;
  const std::optional<Membership> membership = findMembership(source, options);
  PlanningOptions planning{.train = options.train, .device = options.device};
  if (membership)
    planning.rolesHere = membership->localSize.value_or(1);
  ir::Module plan = loadPlanned(std::move(source), clusterOf(options, !membership), planning,
                                checkpoints.resume && hasCheckpoint(checkpoints.out))
                        .plan;
  overrideFiles(plan.job->data.train, options.train);
  overrideFiles(plan.job->data.test, options.test);
  std::optional<Peer> only;
  if (membership)
    only = placeIn(plan, *membership, options.network);

  // The other roles of a cluster follow trainer 0 in all that concerns the folder.
  const Peer self = only.value_or(kChief);
  if (self == kChief)
    checkFolderOptions(options);
  TrainingSetup setup =
      self.role == ir::Role::Trainer ? prepareTraining(plan) : TrainingSetup{.plan = plan};
  applyOptions(setup, options);
  setup.onEvent = emit;
  LaunchOptions launch = launchOptionsFor(options, setup);
  if (membership) {
    launch.links.jobId = membership->jobId;
    launch.links.fingerprint = fingerprintOf(setup, options, self);
  }
  std::optional<RunFolder> folder;
  if (self == kChief && !checkpoints.out.empty())
    folder.emplace(checkpoints.out, checkpoints.resume);
  if (self == kChief) {
    const std::optional<Checkpoint> first = checkStartingPoint(setup);
    if (!membership)
      prepareData(setup, first ? &*first : nullptr);
  }
  return runRoles({.plan = plan, .setup = setup, .options = options, .launch = launch}, only,
                  folder ? folder->lockDescriptor() : -1);
}

std::optional<RunResult> train(Source source, TrainOptions options, const EventListener &listener) {
  return libraryCall(listener, [&](const EventListener &emit) {
    return trainJob(std::move(source), std::move(options), emit);
  });
}

} // namespace shardc::tools
