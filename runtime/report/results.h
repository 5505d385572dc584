#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace shardc::runtime {

struct TestResult {
  int64_t examples = 0;
  double loss = 0;
  std::optional<double> auc, accuracy, rmse;
};

struct RunResult {
  int64_t steps = 0;
  int64_t examples = 0;
  /// From the first step to the last, reading included.
  double seconds = 0;
  /// The mean over the last epoch's examples. Empty if no step ran.
  std::optional<double> trainLoss;
  std::optional<TestResult> test;
};

/// How far a run is, with the mean loss since the last such report.
struct Milestone {
  int64_t step = 0;
  int64_t epoch = 0; ///< From 1.
  int64_t examples = 0;
  double seconds = 0;
  double loss = 0;
};

/// Each is one JSON object on one line.
std::string toJson(const TestResult &result);
std::string toJson(const RunResult &result);
std::string toJson(const Milestone &milestone);
std::string toJson(int64_t step, const TestResult &result);

/// For people.
std::string describe(const TestResult &result);
std::string describe(const RunResult &result);

} // namespace shardc::runtime
