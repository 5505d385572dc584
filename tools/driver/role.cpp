#include "tools/driver/role.h"

#include "passes/pipeline.h"
#include "tools/driver/devices.h"

namespace shardc::tools {

using namespace runtime;

static std::optional<Endpoint> firstMetricsEndpoint(const std::string &text,
                                                    const ir::Cluster &cluster) {
  if (text.empty())
    return std::nullopt;
  Endpoint first = parseEndpoint(text);
  const int roles = cluster.trainers + cluster.servers, highest = UINT16_MAX + 1 - roles;
  if (first.port == 0 || first.port > highest)
    throw badInput("--metrics-endpoint", "each role takes a port from {} on, and there {}",
                   first.port, roles == 1 ? "is one role" : fmt::format("are {} roles", roles))
        .fix(fmt::format("give a port from 1 to {}", highest));
  return first;
}

void applyOptions(TrainingSetup &setup, const TrainOptions &options) {
  const CheckpointOptions &checkpoints = options.checkpoints;
  setup.stepLimit = options.steps;
  setup.outDir = checkpoints.out;
  setup.inputWorkers = threadsFor(ir::Role::Trainer, options.device, setup.plan).inputWorkers;
  setup.timeout = options.network.timeout;
  setup.checkpointEvery = checkpoints.everySteps;
  setup.checkpointPeriod = checkpoints.everyPeriod;
  setup.keptCheckpoints = checkpoints.keep;
  setup.initFrom = checkpoints.initFrom;
  setup.takesNewFeatures = checkpoints.takesNewFeatures;
  setup.traceFile = options.trace;
  setup.firstMetricsEndpoint = firstMetricsEndpoint(options.metricsEndpoint, setup.plan.cluster);
  setup.stopRequest = options.stop;
}

std::unique_ptr<Device> openOwnDevice(const DeviceOptions &options, const ir::Module &plan,
                                      Peer self) {
  return openDevice(options, self.role, self.index, threadsFor(self.role, options, plan).computing);
}

std::optional<RunResult> runRole(const TrainingSetup &setup, Peer self, Channel &channel,
                                 Device &device) {
  if (self.role == ir::Role::Trainer)
    return runTrainer(setup, self, channel, device,
                      passes::lowerForDevice(setup.plan, device.kind()));
  runServer(setup, self, channel, device);
  return std::nullopt;
}

void dropInitialValues(ir::Module &plan) {
  for (ir::Parameter &parameter : plan.parameters)
    parameter.initial = parameter.initialIds = {};
}

} // namespace shardc::tools
