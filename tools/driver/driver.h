#pragma once

#include "runtime/metrics/events.h"
#include "runtime/roles/predictions.h"
#include "tools/driver/options.h"

#include <span>

/// shardc as a library. Each call gives its result or throws an Error. It prints nothing, installs
/// no signal handler and never ends the process, and several threads may make calls at once.
///
/// A call's listener gets its warnings, notes and progress, also those of spawned roles. Events
/// come one at a time, not always on the calling thread, and never after the call has ended. The
/// listener may be empty, and must not throw.
namespace shardc::tools {

/// A job file or a plan with some keys replaced, each as "KEY=VALUE" with a value in TOML. Of a
/// plan, only the keys that name data files can change.
Source withOverrides(const std::string &file, const std::vector<std::string> &overrides);

/// Compiles a job for a cluster. Given a plan, verifies it and that `cluster` agrees with it.
ir::Module compile(Source source, const ClusterOptions &cluster = {},
                   const runtime::EventListener &listener = {});

/// Trains, and then scores the job's test files. A lone role that may not be restarted runs on the
/// calling thread. Otherwise each role is a spawned process, and none outlives the call. The result
/// is empty only if this process is a cluster's role other than trainer 0.
///
/// After `options.stop->ask()`, a run that has a folder saves a checkpoint and throws
/// UnfinishedRun. A run with no folder, or one that has not begun its steps, just throws.
std::optional<runtime::RunResult> train(Source source, TrainOptions options = {},
                                        const runtime::EventListener &listener = {});

/// What `train` throws when a stop or a failure ends a run that `resume` can take up again.
class UnfinishedRun : public Error {
public:
  UnfinishedRun(const Error &why, int64_t savedStep) : Error(why), savedStep_(savedStep) {}

  int64_t savedStep() const { return savedStep_; }

private:
  int64_t savedStep_;
};

runtime::TestResult evaluate(Source source, const ScoringOptions &options,
                             const runtime::EventListener &listener = {});

/// Hands `take` the outputs of each batch in turn, on the calling thread. Gives the number of input
/// rows, skipped ones included.
int64_t predict(Source source, const ScoringOptions &options,
                llvm::function_ref<void(const runtime::Predictions &)> take,
                const runtime::EventListener &listener = {});

/// The values that a training step would be fed for the first rows of the training files. A ragged
/// input has its lists end to end, and is followed by their lengths.
std::vector<runtime::OutputValues> encodeRows(Source source, int64_t rows,
                                              const runtime::EventListener &listener = {});

struct ExportResult {
  /// The step of the checkpoint that was exported.
  int64_t step = 0;
  /// The files beside an ONNX model: its weights if they are large, and its inputs' encoding.
  std::optional<std::string> weightsFile, featuresFile;
};

/// `run` is a run's folder or one of its checkpoints.
ExportResult exportModel(const std::string &run, const ExportOptions &options,
                         const runtime::EventListener &listener = {});

/// The entry point of spawned roles, which `TrainOptions::executable` calls first in its `main`.
/// Returns at once in any process that `train` did not spawn, and never in one that it did.
void serveIfSpawned(std::span<char *const> arguments);

} // namespace shardc::tools
