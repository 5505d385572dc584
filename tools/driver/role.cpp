#include "tools/driver/role.h"

#include "passes/pipeline.h"
#include "tools/driver/devices.h"

namespace shardc::tools {

using namespace runtime;

static std::optional<Endpoint> firstMetricsEndpoint(const std::string &text,
                                                    const ir::Cluster &cluster) {
  if (text.empty())
    return std::nullopt;
  const int highest = UINT16_MAX + 1 - cluster.trainers - cluster.servers;
  try {
    Endpoint first = parseEndpoint(text);
    if (first.port == 0 || first.port > highest)
      throw badInput("", "the roles take the ports from this one on, so {} cannot be it",
                     first.port);
    return first;
  } catch (const Error &error) {
    throw error.at("--metrics-endpoint")
        .fix(fmt::format("write HOST:PORT, as in 127.0.0.1:9400, with a port from 1 to {}",
                         highest));
  }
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
