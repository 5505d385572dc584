#pragma once

#include "runtime/metrics/heads.h"
#include "runtime/metrics/ranked_scores.h"
#include "runtime/metrics/results.h"

#include <llvm/ADT/ArrayRef.h>

namespace shardc::runtime {

/// Running totals of one task: a column of a binary output, or all of any other output.
struct TaskTotals {
  /// Each term is multiplied by its example's weight.
  struct Sums {
    double weight = 0, correct = 0, squaredError = 0, logLoss = 0, prediction = 0, label = 0;
  };

  Sums sums;
  RankedScores positives, negatives;
  std::vector<GroupedScore> groupedPositives, groupedNegatives;

  void merge(const Sums &other);
};

/// Running totals of a head's test metrics. Each trainer fills one, and trainer 0 merges them.
struct Metrics {
  struct Totals {
    int64_t examples = 0;
    double loss = 0;
  };

  explicit Metrics(const Head &head) : head(head), tasks(head.scoring ? head.tasks : 0) {}

  Head head;
  Totals totals;
  std::vector<TaskTotals> tasks;

  /// `weights` has one for each example, or is empty. So has `groups`, if the head has any.
  void add(llvm::ArrayRef<float> predictions, llvm::ArrayRef<float> labels,
           llvm::ArrayRef<float> weights = {}, llvm::ArrayRef<uint64_t> groups = {});

  TestResult result();
};

} // namespace shardc::runtime
