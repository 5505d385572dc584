#pragma once

#include "runtime/data/batch_reader.h"
#include "runtime/executor/device.h"
#include "runtime/report/results.h"

#include <cstdio>
#include <optional>
#include <string>

namespace shardc::runtime {

/// What all roles of a training run start from.
struct TrainingSetup {
  const ir::Module &plan;
  Dataset train;
  std::optional<Dataset> test;
  Statistics statistics;
  std::optional<int64_t> stepLimit;
  /// An existing folder for the checkpoint and the metrics. Empty to write nothing.
  std::string outDir;
  std::FILE *progress = nullptr;
  /// That of the channels.
  Seconds timeout = ChannelOptions().timeout;
};

/// Opens the data and fits its statistics, so that most bad input is found before any role starts.
TrainingSetup prepareTraining(const ir::Module &plan, const std::vector<std::string> &trainFiles,
                              const std::vector<std::string> &testFiles);

/// Each runs one process from start to end, and closes its channel. Only trainer 0 has a result.
std::optional<RunResult> runTrainer(const TrainingSetup &setup, Peer self, Channel &channel,
                                    Device &device);
void runServer(const TrainingSetup &setup, Peer self, Channel &channel, Device &device);

} // namespace shardc::runtime
