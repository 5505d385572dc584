#include "runtime/report/metrics.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace shardc::runtime {

void Metrics::addValues(ir::LossKind kind, llvm::ArrayRef<float> predictions,
                        llvm::ArrayRef<float> labels) {
  const float threshold = kind == ir::LossKind::Bce ? 0.5F : 0.0F;
  for (const auto [prediction, label] : llvm::zip(predictions, labels)) {
    if (kind == ir::LossKind::Mse) {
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

void Metrics::addClasses(llvm::ArrayRef<float> logits, llvm::ArrayRef<int64_t> labels) {
  for (const auto [index, label] : llvm::enumerate(labels)) {
    const size_t classes = logits.size() / labels.size();
    const llvm::ArrayRef<float> row = logits.slice(index * classes, classes);
    ++totals.classified;
    totals.correct += std::ranges::max_element(row) - row.begin() == label ? 1 : 0;
    if (classes == 2)
      scores.add(row[1] - row[0], label == 1);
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
