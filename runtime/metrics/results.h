#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shardc::runtime {

struct RetrievalResult {
  int64_t k = 0;
  double recall = 0, ndcg = 0;
};

struct TestResult {
  int64_t examples = 0;
  double loss = 0;
  std::optional<double> auc, gauc, accuracy, calibration, normalizedEntropy, rmse;
  std::vector<RetrievalResult> retrieval;
  /// Where there are several losses, a result for each, with the name of its output.
  std::vector<TestResult> outputs;
  /// A result for each column of an output of several binary tasks.
  std::vector<TestResult> columns;
  /// The name of an entry of `outputs`, or the label's column of an entry of `columns`, if known.
  std::string name;
};

/// The best that the metric of `early_stop` has been.
struct BestValidation {
  int64_t step = 0;
  double value = 0;
  bool endedTraining = false;
};

struct RunResult {
  int64_t steps = 0;
  int64_t examples = 0;
  /// From the first step to the last, reading included.
  double seconds = 0;
  /// The mean over the last epoch's examples. Empty if no step ran.
  std::optional<double> trainLoss;
  int64_t restarts = 0;
  std::optional<TestResult> test;
  /// The last validation.
  std::optional<TestResult> valid;
  std::optional<BestValidation> best;
};

/// How far a run is, with the mean loss since the last such report.
struct Milestone {
  int64_t step = 0;
  int64_t epoch = 0; ///< From 1.
  int64_t examples = 0;
  double seconds = 0;
  double loss = 0;
};

/// The metrics that have a value, but not those of its `outputs` or `columns`.
void forEachMetric(const TestResult &result, llvm::function_ref<void(const char *, double)> visit);

/// Each is one JSON object on one line.
std::string toJson(const TestResult &result);
std::string toJson(const RunResult &result);
std::string toJson(const Milestone &milestone);
/// `set` is "test" or "valid".
std::string toJson(int64_t step, const char *set, const TestResult &result);

/// Each is text for a person to read.
std::string describe(const TestResult &result, std::string_view set = "test");
std::string describe(const RunResult &result);

} // namespace shardc::runtime
