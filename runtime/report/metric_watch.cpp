#include "runtime/report/metric_watch.h"

#include "ir/support/error.h"
#include "ir/support/text.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace shardc::runtime {

static std::string qualified(const std::string &output, const char *metric) {
  return output.empty() ? metric : fmt::format("{}.{}", output, metric);
}

MetricName::MetricName(std::string name, std::string place, llvm::ArrayRef<Head> heads)
    : name_(std::move(name)), place_(std::move(place)) {
  std::vector<std::string> known;
  for (const Head &head : heads) {
    known.push_back(qualified(head.name, "loss"));
    if (head.isBinary)
      known.push_back(qualified(head.name, "auc"));
    if (head.scoring)
      known.push_back(
          qualified(head.name, head.scoring == ir::Scoring::Regression ? "rmse" : "accuracy"));
  }
  if (!llvm::is_contained(known, name_))
    throw badInput(place_, "this job has no metric '{}'", name_)
        .fix("set `metric` to " + quotedList(known, "or"));
}

static std::optional<double> findMetric(const TestResult &result, const std::string &name) {
  std::optional<double> found;
  forEachMetric(result, [&](const char *metric, double value) {
    if (qualified(result.name, metric) == name)
      found = value;
  });
  for (const TestResult &output : result.outputs)
    if (!found)
      found = findMetric(output, name);
  return found;
}

double MetricName::valueIn(const TestResult &result) const {
  if (const std::optional<double> value = findMetric(result, name_))
    return *value;
  throw badInput(place_, "the validation labels are all alike, so '{}' has no value", name_)
      .fix("give `valid` rows of both classes, or watch the loss");
}

void MetricWatch::add(int64_t step, double value, bool isHigherBetter, double margin) {
  const double gain = isHigherBetter ? value - best : best - value;
  if (bestStep == 0 || gain > margin * std::abs(best))
    *this = {.bestStep = step, .best = value};
  else
    ++misses;
}

} // namespace shardc::runtime
