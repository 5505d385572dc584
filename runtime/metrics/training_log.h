#pragma once

#include "ir/support/error.h"
#include "runtime/checkpoint/named_numbers.h"
#include "runtime/metrics/events.h"

#include <chrono>
#include <optional>
#include <set>
#include <string>

namespace shardc::runtime {

/// The file in a run's folder to which its metrics are appended.
std::string metricsFileIn(const std::string &dir);
/// The file that lists a run's processes.
std::string rolesFileIn(const std::string &dir);

/// Trainer 0's account of a run: the totals, the events, and metrics.jsonl.
class TrainingLog {
public:
  /// The steps since the last interval, over all trainers.
  struct Interval {
    int64_t step = 0;  ///< The steps done at its end.
    int64_t epoch = 0; ///< From 0.
    int64_t examples = 0;
    /// The sum over `lossExamples`, which leaves out examples that were trained before a resume.
    double loss = 0;
    int64_t lossExamples = 0;
    double fractionDone = 0;
    bool endsEpoch = false, endsRun = false;
  };

  /// Starts the clock. Writes no file if `dir` is empty, and no event if `onEvent` is empty.
  TrainingLog(std::string dir, EventListener onEvent, int64_t epochs)
      : dir_(std::move(dir)), onEvent_(std::move(onEvent)), epochs_(epochs) {}

  /// What a checkpoint keeps of the account.
  NamedNumbers numbers() const;
  /// Goes on from such a checkpoint, or from step 0, and drops the file's lines of later steps.
  void rollBack(int64_t step, int64_t examples, const NamedNumbers &numbers);

  void add(const Interval &interval);
  void endTraining() const { emit(StepsEnded{.step = result_.steps}); }
  void add(const TestResult &test);
  void addValidation(int64_t step, const TestResult &valid);
  void setBest(const BestValidation &best) { result_.best = best; }
  const RunResult &result() const { return result_; }
  /// The error that cost the file a line, if any. The log does not throw it, so that the weights
  /// can be saved first.
  const std::optional<Error> &failure() const { return failure_; }

private:
  struct MeanLoss {
    double sum = 0;
    int64_t examples = 0;

    void add(const Interval &interval);
    double value() const { return sum / static_cast<double>(examples); }
  };

  void emit(const RunEvent &event) const;
  void emitIfDue(const Progress &progress);
  void dropLinesAfter(int64_t step);
  void append(const std::string &line);

  std::string dir_;
  EventListener onEvent_;
  int64_t epochs_;
  Progress lastProgress_{.reached = {.seconds = -1}};
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double earlierSeconds_ = 0;
  RunResult result_;
  std::optional<Error> failure_;
  MeanLoss sinceEpoch_, sinceLine_;
  /// The file's lines of the step that this run goes on from. A run with no step left to train
  /// scores the same weights again, and must not repeat them.
  std::set<std::string> linesOfStart_;
};

} // namespace shardc::runtime
