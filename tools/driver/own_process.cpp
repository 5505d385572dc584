// Roles that run in the caller's process.
#include "runtime/net/in_process.h"
#include "runtime/roles/topology.h"
#include "tools/driver/devices.h"
#include "tools/driver/hosting.h"
#include "tools/driver/input_share.h"
#include "tools/driver/links.h"
#include "tools/driver/membership.h"
#include "tools/driver/role.h"
#include "tools/launcher/current_error.h"
#include "tools/launcher/roles_file.h"

#include <unistd.h>

#include <mutex>
#include <thread>

namespace shardc::tools {

using namespace runtime;

static RoleHost hostOf(const PreparedRun &run) {
  if (run.options.host)
    return run.options.host;
  return [&run](Peer self, std::unique_ptr<Channel> channel, auto play) {
    play(*channel, *openOwnDevice(run.options.device, run.plan, self));
  };
}

RunResult runInThreads(const PreparedRun &run) {
  const LaunchOptions &launch = run.launch;
  if (launch.roles.size() == 1)
    run.setup.onStarted = [&run] { dropInitialValues(run.plan); };
  std::vector<RolesFile::Entry> entries;
  entries.reserve(launch.roles.size());
  for (const Peer role : launch.roles)
    entries.push_back({.peer = role, .pid = ::getpid()});
  const RolesFile rolesFile(launch.rolesFile);
  rolesFile.list(entries);

  const RoleHost host = hostOf(run);
  InProcessNetwork network;
  RunResult result;
  std::mutex mutex;
  std::optional<Error> rootError;
  const auto hostRole = [&, handler = DiagnosticScope::current()](Peer self) {
    const DiagnosticScope scope(handler);
    try {
      host(self,
           network.join(
               {.self = self, .peers = launch.peersOf(self), .timeout = launch.links.timeout}),
           [&](Channel &channel, Device &device) {
             if (std::optional<RunResult> own = runRole(run.setup, self, channel, device))
               result = std::move(*own);
           });
    } catch (...) {
      const Error error = currentError();
      const std::scoped_lock lock(mutex);
      if (!rootError || (rootError->fault() == Fault::Peer && error.fault() != Fault::Peer))
        rootError = error;
    }
  };
  {
    std::vector<std::jthread> others;
    for (const Peer role : launch.roles)
      if (role != kChief)
        others.emplace_back(hostRole, role);
    hostRole(kChief);
  }
  if (rootError)
    throw Error(*rootError);
  return result;
}

std::optional<RunResult> runAsMember(const PreparedRun &run, Peer self) {
  const TrainOptions &options = run.options;
  // A restart may have to begin from the initial values again.
  if (options.maxRestarts == 0)
    run.setup.onStarted = [&run] { dropInitialValues(run.plan); };
  keepNcclOnLoopback(options);
  std::optional<RunResult> result;
  joinAs(self, run.launch, [&](Channel &channel) {
    const Neighbours beside = rolesBeside(self, options.network);
    const ir::Cluster machine{
        .mode = run.plan.cluster.mode, .trainers = beside.trainers, .servers = beside.servers};
    const Threads threads =
        threadsOf(self.role, options.device, machine, coresOfThisProcess(), inputShareOf(run.plan));
    run.setup.inputWorkers = threads.inputWorkers;
    result =
        runRole(run.setup, self, channel,
                *openDevice(options.device, self.role, beside.trainersBefore, threads.computing));
  });
  return result;
}

} // namespace shardc::tools
