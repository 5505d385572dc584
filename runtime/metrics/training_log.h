#pragma once

#include "ir/support/error.h"
#include "runtime/checkpoint/named_numbers.h"
#include "runtime/metrics/events.h"
#include "runtime/metrics/tensorboard_file.h"

#include <chrono>
#include <deque>
#include <optional>
#include <set>
#include <string>

namespace shardc::runtime {

/// The file in a run's folder to which its metrics are appended.
std::string metricsFileIn(const std::string &dir);
/// The file that lists a run's processes.
std::string rolesFileIn(const std::string &dir);

/// Trainer 0's account of a run: the totals, the events, metrics.jsonl and TensorBoard's file.
class TrainingLog {
public:
  static constexpr int64_t kStepsBetweenLines = 100;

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
    /// Of its last step, by the parameters that they apply to. The empty name stands for all.
    NamedNumbers learningRates;
  };

  /// Starts the clock. Writes no file if `dir` is empty, and no event if `onEvent` is empty.
  TrainingLog(std::string dir, EventListener onEvent, int64_t epochs)
      : dir_(std::move(dir)), onEvent_(std::move(onEvent)), epochs_(epochs) {}

  /// What a checkpoint keeps of the account.
  NamedNumbers numbers() const;
  /// Goes on from such a checkpoint, or from step 0, and drops what the files have of later steps.
  void rollBack(int64_t step, int64_t examples, const NamedNumbers &numbers);

  void add(const Interval &interval);
  void endTraining() const { emit(StepsEnded{.step = result_.steps}); }
  void add(const TestResult &test);
  void addValidation(int64_t step, const TestResult &valid);
  void addTableRows(int64_t step, const NamedNumbers &rows);
  void setBest(const BestValidation &best) { result_.best = best; }
  const RunResult &result() const { return result_; }
  /// The error that cost a file an entry, if any. The log does not throw it, so that the weights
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
  std::optional<double> examplesPerSecondAt(const Milestone &now);
  void writeTraining(const Milestone &now, const NamedNumbers &learningRates);
  void writeScores(int64_t step, const char *set, const TestResult &result);
  void appendLine(const std::string &line);
  void appendScalars(int64_t step, const NamedNumbers &scalars);
  void append(const std::string &path, const std::string &bytes);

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
  /// Made by `rollBack`, if there is a folder.
  std::optional<TensorBoardFile> tensorBoard_;
  /// The lines that the rate of examples may still be measured from.
  std::deque<Milestone> recentLines_;
};

} // namespace shardc::runtime
