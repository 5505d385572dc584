#pragma once

#include "runtime/data/batch_reader.h"
#include "runtime/executor/device.h"
#include "runtime/metrics/events.h"
#include "runtime/net/endpoint.h"
#include "runtime/roles/stop_request.h"

#include <functional>
#include <optional>
#include <string>

namespace shardc::runtime {

/// What all roles of a training run start from.
struct TrainingSetup {
  const ir::Module &plan;
  Dataset train;
  std::optional<Dataset> valid, test;
  /// Of [retrieval].
  std::optional<Dataset> candidates;
  /// Empty until they are fitted.
  std::optional<Statistics> statistics;
  std::optional<int64_t> stepLimit;
  /// An existing folder for the checkpoint and the metrics. Empty to write nothing.
  std::string outDir;
  /// Gets trainer 0's progress and validations.
  EventListener onEvent = [](const RunEvent &) {};
  /// The threads that read ahead of each trainer.
  int inputWorkers = 0;
  /// The channels' timeout.
  Seconds timeout = ChannelOptions().timeout;

  /// The steps or the time between checkpoints, and how many stay. SavePolicy has the defaults.
  std::optional<int64_t> checkpointEvery;
  std::optional<Seconds> checkpointPeriod;
  std::optional<int64_t> keptCheckpoints;
  /// Another run's folder, for the weights while `outDir` has no checkpoint. Or empty.
  std::string initFrom;
  /// Whether the cells may become other numbers than those that the checkpoint was trained on.
  bool takesNewFeatures = false;
  /// Empty for no trace.
  std::string traceFile;
  /// Of trainer 0. The other trainers and then the servers take the ports that follow.
  std::optional<Endpoint> firstMetricsEndpoint;
  /// A role that fails can send trainer 0 nothing, so it gives its part of the trace to this.
  std::function<void(std::string part)> rescueTrace;
  /// Called once a role has filled its shards. It then never reads the plan's initial values again.
  std::function<void()> onStarted = [] {};
  /// Null if nothing can ask the job to stop.
  StopRequest *stopRequest = nullptr;
};

/// Opens the data, so that most bad input is found before any role starts.
TrainingSetup prepareTraining(const ir::Module &plan);

/// Each runs one process from start to end, and closes its channel. Only trainer 0 has a result.
/// The run goes on from the newest checkpoint in `outDir`, if that has one.
/// `lowered` is the plan as lowered for the trainer's device.
std::optional<RunResult> runTrainer(const TrainingSetup &setup, Peer self, Channel &channel,
                                    Device &device, const ir::Module &lowered);
void runServer(const TrainingSetup &setup, Peer self, Channel &channel, Device &device);

} // namespace shardc::runtime
