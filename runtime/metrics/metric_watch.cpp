#include "runtime/metrics/metric_watch.h"

#include "ir/support/error.h"
#include "ir/support/text.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace shardc::runtime {

static std::string qualified(const std::string &prefix, std::string_view name) {
  return fmt::format("{}{}{}", prefix, prefix.empty() ? "" : ".", name);
}

static std::string prefixOfColumn(const std::string &output, size_t column) {
  return qualified(output, fmt::format("columns.{}", column));
}

/// With those of each head's first `mostColumns` columns.
static std::vector<std::string> metricsOf(llvm::ArrayRef<Head> heads, llvm::ArrayRef<int64_t> ranks,
                                          int64_t mostColumns) {
  std::vector<std::string> known;
  for (const int64_t k : ranks)
    for (const char *metric : {"recall", "ndcg"})
      known.push_back(fmt::format("{}@{}", metric, k));
  for (const Head &head : heads) {
    const auto addUnder = [&](const std::string &prefix) {
      const bool isRegression = head.scoring == ir::Scoring::Regression;
      for (const auto &[metric, isGiven] :
           {std::pair("loss", true), std::pair("auc", head.isBinary),
            std::pair("gauc", head.hasGroups), std::pair("accuracy", head.scoring && !isRegression),
            std::pair("rmse", isRegression),
            std::pair("calibration", head.isBinary || isRegression),
            std::pair("normalized_entropy", head.isBinary)})
        if (isGiven)
          known.push_back(qualified(prefix, metric));
    };
    addUnder(head.name);
    for (int64_t column = 0; head.tasks > 1 && column < std::min(head.tasks, mostColumns); ++column)
      addUnder(prefixOfColumn(head.name, column));
  }
  return known;
}

MetricName::MetricName(std::string name, std::string place, llvm::ArrayRef<Head> heads,
                       llvm::ArrayRef<int64_t> ranks)
    : name_(std::move(name)), place_(std::move(place)) {
  constexpr int64_t kColumnsShown = 3;
  if (!llvm::is_contained(metricsOf(heads, ranks, ir::kMaxElements), name_))
    throw badInput(place_, "this job has no metric '{}'", name_)
        .fix("set `metric` to " + quotedList(metricsOf(heads, ranks, kColumnsShown), "or"));
}

static std::optional<double> findMetric(const TestResult &result, const std::string &prefix,
                                        const std::string &name) {
  std::optional<double> found;
  forEachMetric(result, [&](const char *metric, double value) {
    if (qualified(prefix, metric) == name)
      found = value;
  });
  for (const TestResult &output : result.outputs)
    if (!found)
      found = findMetric(output, output.name, name);
  for (const auto [index, column] : llvm::enumerate(result.columns))
    if (!found)
      found = findMetric(column, prefixOfColumn(prefix, index), name);
  return found;
}

double MetricName::valueIn(const TestResult &result) const {
  if (const std::optional<double> value = findMetric(result, "", name_))
    return *value;
  if (name_.ends_with("gauc"))
    throw badInput(place_, "no validation group has both classes, so '{}' has no value", name_)
        .fix("give `valid` several rows for each group, or watch `auc`");
  if (name_.ends_with("auc") || name_.ends_with("calibration") || name_.ends_with("entropy"))
    throw badInput(place_, "the validation labels are all on one side of 0.5, so '{}' has no value",
                   name_)
        .fix("give `valid` rows of both classes, or watch the loss");
  throw badInput(place_, "the validation rows' weights add up to 0, so '{}' has no value", name_)
      .fix("give `valid` rows that have a weight");
}

Goal MetricName::goal() const {
  const std::string_view metric = std::string_view(name_).substr(name_.rfind('.') + 1);
  if (metric == "calibration")
    return Goal::NearestToOne;
  const bool isError = metric == "loss" || metric == "rmse" || metric == "normalized_entropy";
  return isError ? Goal::Lowest : Goal::Highest;
}

void MetricWatch::add(int64_t step, double value, Goal goal, double margin) {
  const auto costOf = [goal](double each) {
    if (goal == Goal::NearestToOne)
      return std::abs(each - 1);
    return goal == Goal::Lowest ? each : -each;
  };
  if (bestStep == 0 || costOf(best) - costOf(value) > margin * std::abs(costOf(best)))
    *this = {.bestStep = step, .best = value};
  else
    ++misses;
}

} // namespace shardc::runtime
