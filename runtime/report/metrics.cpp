#include "runtime/report/metrics.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace shardc::runtime {

using ir::Scoring;

static void addClasses(Metrics &metrics, llvm::ArrayRef<float> scores,
                       llvm::ArrayRef<float> labels) {
  for (const auto [index, label] : llvm::enumerate(labels)) {
    const size_t classes = scores.size() / labels.size();
    const llvm::ArrayRef<float> row = scores.slice(index * classes, classes);
    const auto best = static_cast<float>(std::ranges::max_element(row) - row.begin());
    ++metrics.totals.classified;
    metrics.totals.correct += best == label ? 1 : 0;
    if (classes == 2)
      metrics.scores.add(row[1] - row[0], label == 1);
  }
}

void Metrics::add(Scoring scoring, llvm::ArrayRef<float> predictions,
                  llvm::ArrayRef<float> labels) {
  if (scoring == Scoring::Classes) {
    addClasses(*this, predictions, labels);
    return;
  }
  const float threshold = scoring == Scoring::Probability ? 0.5F : 0.0F;
  for (const auto [prediction, label] : llvm::zip(predictions, labels)) {
    if (scoring == Scoring::Regression) {
      ++totals.regressed;
      totals.squaredError += std::pow(double{prediction} - label, 2);
      continue;
    }
    const bool isPositive = label >= 0.5F;
    ++totals.classified;
    totals.correct += (prediction > threshold) == isPositive ? 1 : 0;
    scores.add(prediction, isPositive);
  }
}

void Metrics::merge(const Metrics &other) {
  totals.examples += other.totals.examples;
  totals.loss += other.totals.loss;
  totals.classified += other.totals.classified;
  totals.correct += other.totals.correct;
  totals.regressed += other.totals.regressed;
  totals.squaredError += other.totals.squaredError;
  scores.merge(other.scores);
}

TestResult Metrics::result() const {
  TestResult result{.examples = totals.examples,
                    .loss = totals.loss / static_cast<double>(totals.examples),
                    .auc = scores.auc()};
  if (totals.classified > 0)
    result.accuracy = static_cast<double>(totals.correct) / static_cast<double>(totals.classified);
  if (totals.regressed > 0)
    result.rmse = std::sqrt(totals.squaredError / static_cast<double>(totals.regressed));
  return result;
}

} // namespace shardc::runtime
