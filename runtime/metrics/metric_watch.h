#pragma once

#include "runtime/metrics/heads.h"
#include "runtime/metrics/results.h"

#include <llvm/ADT/ArrayRef.h>

namespace shardc::runtime {

enum class Goal : uint8_t { Lowest, Highest, NearestToOne };

/// A metric as a job names it: "auc", "OUTPUT.auc" for one of several losses, and
/// "columns.0.auc" or "OUTPUT.columns.0.auc" for one of several tasks in an output.
class MetricName {
public:
  /// Throws, at `place`, unless the heads have such a metric. `ranks` are the K of [retrieval].
  MetricName(std::string name, std::string place, llvm::ArrayRef<Head> heads,
             llvm::ArrayRef<int64_t> ranks = {});

  const std::string &name() const { return name_; }
  /// Throws if the labels gave it no value.
  double valueIn(const TestResult &result) const;
  Goal goal() const;

private:
  std::string name_, place_;
};

/// Counts the validations since a metric last improved.
struct MetricWatch {
  /// 0 before the first validation.
  int64_t bestStep = 0;
  double best = 0;
  int64_t misses = 0;

  /// To improve, a value must beat the best by the fraction `margin` of it.
  void add(int64_t step, double value, Goal goal, double margin);
};

} // namespace shardc::runtime
