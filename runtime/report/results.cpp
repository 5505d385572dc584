#include "runtime/report/results.h"

#include "ir/support/json.h"
#include "ir/support/text.h"

#include <fmt/core.h>

namespace shardc::runtime {

using llvm::json::OStream;

static void forEachMetric(const TestResult &result,
                          llvm::function_ref<void(const char *, double)> visit) {
  visit("loss", result.loss);
  for (const auto &[name, value] :
       {std::pair("auc", result.auc), std::pair("accuracy", result.accuracy),
        std::pair("rmse", result.rmse)})
    if (value)
      visit(name, *value);
}

static void writeFields(OStream &json, const TestResult &result) {
  json.attribute("examples", result.examples);
  forEachMetric(result, [&](const char *name, double value) { json.attribute(name, value); });
}

static void writeTest(OStream &json, const TestResult &result) {
  json.attributeObject("test", [&] { writeFields(json, result); });
}

static double rateOf(const RunResult &result) {
  return result.seconds > 0 ? static_cast<double>(result.examples) / result.seconds : 0;
}

std::string toJson(const TestResult &result) {
  return jsonObject([&](OStream &json) { writeFields(json, result); });
}

std::string toJson(const RunResult &result) {
  return jsonObject([&](OStream &json) {
    json.attribute("steps", result.steps);
    json.attribute("examples", result.examples);
    json.attribute("seconds", result.seconds);
    json.attribute("examples_per_second", rateOf(result));
    json.attribute("train_loss", result.trainLoss);
    // A role that fails ends the run, so one that reports has had no restart.
    json.attribute("restarts", 0);
    if (result.test)
      writeTest(json, *result.test);
  });
}

std::string toJson(const Milestone &milestone) {
  return jsonObject([&](OStream &json) {
    json.attribute("step", milestone.step);
    json.attribute("epoch", milestone.epoch);
    json.attribute("examples", milestone.examples);
    json.attribute("seconds", milestone.seconds);
    json.attribute("loss", milestone.loss);
  });
}

std::string toJson(int64_t step, const TestResult &result) {
  return jsonObject([&](OStream &json) {
    json.attribute("step", step);
    writeTest(json, result);
  });
}

std::string describe(const TestResult &result) {
  std::string text = "test: " + counted(result.examples, "example");
  forEachMetric(result, [&](const char *name, double value) {
    text += fmt::format(", {} {:.4f}", name, value);
  });
  return text + "\n";
}

std::string describe(const RunResult &result) {
  std::string text =
      fmt::format("trained: {}, {} in {:.2f} s ({:.0f} examples/s)", counted(result.steps, "step"),
                  counted(result.examples, "example"), result.seconds, rateOf(result));
  if (result.trainLoss)
    text += fmt::format(", loss {:.4f}", *result.trainLoss);
  return text + "\n" + (result.test ? describe(*result.test) : "");
}

} // namespace shardc::runtime
