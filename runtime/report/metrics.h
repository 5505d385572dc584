#pragma once

#include "ir/core/scoring.h"
#include "runtime/report/results.h"
#include "runtime/report/score_histogram.h"

#include <llvm/ADT/ArrayRef.h>

namespace shardc::runtime {

/// Running totals of test metrics. Each trainer fills one, and trainer 0 merges them.
struct Metrics {
  struct Totals {
    int64_t examples = 0;
    double loss = 0;
    int64_t classified = 0, correct = 0;
    int64_t regressed = 0;
    double squaredError = 0;
  };

  Totals totals;
  ScoreHistogram scores;

  void add(ir::Scoring scoring, llvm::ArrayRef<float> predictions, llvm::ArrayRef<float> labels);
  void merge(const Metrics &other);

  TestResult result() const;
};

} // namespace shardc::runtime
