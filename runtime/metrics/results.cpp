#include "runtime/metrics/results.h"

#include "ir/support/enum_names.h"
#include "ir/support/json.h"
#include "ir/support/text.h"
#include "runtime/metrics/events.h"

#include <fmt/core.h>

namespace shardc::runtime {

using llvm::json::OStream;

void forEachMetric(const TestResult &result, llvm::function_ref<void(const char *, double)> visit) {
  visit("loss", result.loss);
  for (const auto &[name, value] :
       {std::pair("auc", result.auc), std::pair("gauc", result.gauc),
        std::pair("accuracy", result.accuracy), std::pair("calibration", result.calibration),
        std::pair("normalized_entropy", result.normalizedEntropy), std::pair("rmse", result.rmse)})
    if (value)
      visit(name, *value);
  for (const RetrievalResult &top : result.retrieval) {
    visit(fmt::format("recall@{}", top.k).c_str(), top.recall);
    visit(fmt::format("ndcg@{}", top.k).c_str(), top.ndcg);
  }
}

static void writeFields(OStream &json, const TestResult &result) {
  json.attribute("examples", result.examples);
  forEachMetric(result, [&](const char *name, double value) { json.attribute(name, value); });
  if (!result.columns.empty())
    json.attributeArray("columns", [&] {
      for (const TestResult &column : result.columns)
        json.object([&] {
          if (!column.name.empty())
            json.attribute("label", jsonText(column.name));
          writeFields(json, column);
        });
    });
  if (!result.outputs.empty())
    json.attributeObject("outputs", [&] {
      for (const TestResult &output : result.outputs)
        json.attributeObject(jsonText(output.name), [&] { writeFields(json, output); });
    });
}

static void writeSet(OStream &json, const char *set, const TestResult &result) {
  json.attributeObject(set, [&] { writeFields(json, result); });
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
    json.attribute("restarts", result.restarts);
    if (result.test)
      writeSet(json, "test", *result.test);
    if (result.valid)
      writeSet(json, "valid", *result.valid);
    if (result.best)
      json.attributeObject("early_stop", [&] {
        json.attribute("stopped", result.best->endedTraining);
        json.attribute("best_step", result.best->step);
        json.attribute("best", result.best->value);
      });
  });
}

static void writeFields(OStream &json, const Milestone &milestone) {
  json.attribute("step", milestone.step);
  json.attribute("epoch", milestone.epoch);
  json.attribute("examples", milestone.examples);
  json.attribute("seconds", milestone.seconds);
  json.attribute("loss", milestone.loss);
}

std::string toJson(const Milestone &milestone) {
  return jsonObject([&](OStream &json) { writeFields(json, milestone); });
}

static void writeEvent(OStream &json, const Diagnostic &diagnostic) {
  json.attribute("event", std::string(nameOf(diagnostic.severity)));
  json.attribute("place", jsonText(diagnostic.place));
  json.attribute("text", jsonText(diagnostic.text));
}

static void writeEvent(OStream &json, const Progress &progress) {
  json.attribute("event", "progress");
  writeFields(json, progress.reached);
  json.attribute("epochs", progress.epochs);
  json.attribute("fraction_done", progress.fractionDone);
}

static void writeEvent(OStream &json, const Validated &validated) {
  json.attribute("event", "validated");
  json.attribute("step", validated.step);
  writeSet(json, "valid", validated.result);
}

static void writeEvent(OStream &json, const StepsEnded &ended) {
  json.attribute("event", "steps_ended");
  json.attribute("step", ended.step);
}

static void writeEvent(OStream &json, const Restarted &restarted) {
  json.attribute("event", "restarted");
  json.attribute("restarts", restarted.restarts);
  json.attribute("step", restarted.step);
}

std::string toJson(const RunEvent &event) {
  return jsonObject(
      [&](OStream &json) { std::visit([&](const auto &each) { writeEvent(json, each); }, event); });
}

std::string toJson(int64_t step, const char *set, const TestResult &result) {
  return jsonObject([&](OStream &json) {
    json.attribute("step", step);
    writeSet(json, set, result);
  });
}

static std::string describeMetrics(const TestResult &result) {
  std::string text;
  forEachMetric(result, [&](const char *name, double value) {
    text += fmt::format("{}{} {:.4f}", text.empty() ? "" : ", ", name, value);
  });
  return text;
}

static std::string describeColumns(const TestResult &result, std::string_view indent) {
  constexpr int64_t kMostShown = 16;
  const int64_t count = std::ssize(result.columns);
  std::string text;
  for (int64_t index = 0; index < std::min(count, kMostShown); ++index) {
    const TestResult &column = result.columns[index];
    text +=
        fmt::format("{}column {}{}: {}\n", indent, index,
                    column.name.empty() ? "" : " (" + column.name + ")", describeMetrics(column));
  }
  if (count > kMostShown)
    text += fmt::format("{}--json has all {} columns\n", indent, count);
  return text;
}

std::string describe(const TestResult &result, std::string_view set) {
  std::string text = fmt::format("{}: {}, {}\n", set, counted(result.examples, "example"),
                                 describeMetrics(result));
  text += describeColumns(result, "  ");
  for (const TestResult &output : result.outputs)
    text += fmt::format("  {}: {}\n{}", output.name, describeMetrics(output),
                        describeColumns(output, "    "));
  return text;
}

std::string describe(const RunResult &result) {
  std::string text =
      fmt::format("trained: {}, {} in {:.2f} s ({:.0f} examples/s)", counted(result.steps, "step"),
                  counted(result.examples, "example"), result.seconds, rateOf(result));
  if (result.trainLoss)
    text += fmt::format(", loss {:.4f}", *result.trainLoss);
  if (result.restarts > 0)
    text += ", with " + counted(result.restarts, "restart");
  text += "\n";
  if (result.best && result.best->endedTraining)
    text += fmt::format("stopped early: the best validation was {:.4f}, after step {}\n",
                        result.best->value, result.best->step);
  if (result.valid)
    text += describe(*result.valid, "valid");
  return result.test ? text + describe(*result.test) : text;
}

} // namespace shardc::runtime
