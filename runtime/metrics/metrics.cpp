#include "runtime/metrics/metrics.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace shardc::runtime {

using ir::Scoring;

void TaskTotals::merge(const Sums &other) {
  sums.weight += other.weight;
  sums.correct += other.correct;
  sums.squaredError += other.squaredError;
  sums.logLoss += other.logLoss;
  sums.prediction += other.prediction;
  sums.label += other.label;
}

/// As the ops `bce` and `bce_with_logits` compute it.
static double logLossOf(bool isProbability, double score, double label) {
  constexpr double kLeastLog = -100;
  if (isProbability)
    return -label * std::max(std::log(score), kLeastLog) -
           (1 - label) * std::max(std::log1p(-score), kLeastLog);
  return std::max(score, 0.0) - score * label + std::log1p(std::exp(-std::abs(score)));
}

static void addBinary(TaskTotals &task, const Head &head, llvm::ArrayRef<float> scores, float label,
                      GroupedScore example) {
  const bool isProbability = head.scoring == Scoring::Probability || head.isDistribution;
  example.score = scores.size() == 2 ? scores[1] - scores[0] : scores[0];
  const float threshold = head.scoring == Scoring::Probability ? 0.5F : 0.0F;
  const double score = isProbability ? scores.back() : example.score;
  const bool isPositive = label >= 0.5F;
  task.sums.correct += (example.score > threshold) == isPositive ? example.weight : 0;
  task.sums.logLoss += example.weight * logLossOf(isProbability, score, label);
  task.sums.prediction += example.weight * (isProbability ? score : 1 / (1 + std::exp(-score)));
  // A model with a loss of its own may predict NaN, which has no place in an order.
  if (std::isnan(example.score))
    return;
  (isPositive ? task.positives : task.negatives)
      .add(RankedScores::Entry{.score = example.score, .weight = example.weight});
  if (head.hasGroups)
    (isPositive ? task.groupedPositives : task.groupedNegatives).push_back(example);
}

void Metrics::add(llvm::ArrayRef<float> predictions, llvm::ArrayRef<float> labels,
                  llvm::ArrayRef<float> weights, llvm::ArrayRef<uint64_t> groups) {
  if (!head.scoring)
    return;
  for (const auto [index, label] : llvm::enumerate(labels)) {
    const size_t width = predictions.size() / labels.size();
    const llvm::ArrayRef<float> scores = predictions.slice(index * width, width);
    const float weight = weights.empty() ? 1 : weights[index / (labels.size() / weights.size())];
    TaskTotals &task = tasks[index % tasks.size()];
    task.sums.weight += weight;
    task.sums.label += double{weight} * label;
    if (head.scoring == Scoring::Regression) {
      task.sums.squaredError += weight * std::pow(double{scores[0]} - label, 2);
      task.sums.prediction += double{weight} * scores[0];
    } else if (head.isBinary) {
      const uint64_t group = head.hasGroups ? groups[index / (labels.size() / groups.size())] : 0;
      addBinary(task, head, scores, label, {.group = group, .weight = weight});
    } else if (static_cast<float>(std::ranges::max_element(scores) - scores.begin()) == label) {
      task.sums.correct += weight;
    }
  }
}

static TestResult resultOf(TaskTotals &task, const Head &head, int64_t examples) {
  TestResult result{.examples = examples,
                    .loss = task.sums.logLoss / static_cast<double>(examples),
                    .auc = areaUnderCurve(task.positives, task.negatives),
                    .gauc = meanAreaOfGroups(task.groupedPositives, task.groupedNegatives)};
  if (task.sums.weight == 0)
    return result;
  const double meanLabel = task.sums.label / task.sums.weight;
  if (meanLabel > 0 && (head.isBinary || head.scoring == Scoring::Regression))
    result.calibration = task.sums.prediction / task.sums.label;
  if (meanLabel > 0 && meanLabel < 1 && head.isBinary)
    result.normalizedEntropy = task.sums.logLoss / task.sums.weight /
                               logLossOf(/*isProbability=*/true, meanLabel, meanLabel);
  if (head.scoring == Scoring::Regression)
    result.rmse = std::sqrt(task.sums.squaredError / task.sums.weight);
  else
    result.accuracy = task.sums.correct / task.sums.weight;
  return result;
}

/// Over the columns that have the metric.
static std::optional<double> meanOf(llvm::ArrayRef<TestResult> columns,
                                    std::optional<double> TestResult::*metric) {
  double sum = 0, count = 0;
  for (const TestResult &column : columns)
    if (const std::optional<double> value = column.*metric) {
      sum += *value;
      ++count;
    }
  return count == 0 ? std::nullopt : std::optional(sum / count);
}

TestResult Metrics::result() {
  std::vector<TestResult> columns;
  columns.reserve(tasks.size());
  for (TaskTotals &task : tasks)
    columns.push_back(resultOf(task, head, totals.examples));
  TestResult result{.examples = totals.examples,
                    .loss = totals.loss / static_cast<double>(totals.examples),
                    .auc = meanOf(columns, &TestResult::auc),
                    .gauc = meanOf(columns, &TestResult::gauc),
                    .accuracy = meanOf(columns, &TestResult::accuracy),
                    .calibration = meanOf(columns, &TestResult::calibration),
                    .normalizedEntropy = meanOf(columns, &TestResult::normalizedEntropy),
                    .rmse = meanOf(columns, &TestResult::rmse),
                    .name = head.name};
  if (columns.size() > 1)
    result.columns = std::move(columns);
  return result;
}

} // namespace shardc::runtime
