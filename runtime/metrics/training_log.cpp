#include "runtime/metrics/training_log.h"

#include "ir/support/files.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/JSON.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

namespace shardc::runtime {

std::string metricsFileIn(const std::string &dir) { return dir + "/metrics.jsonl"; }
std::string rolesFileIn(const std::string &dir) { return dir + "/roles.json"; }

void TrainingLog::emit(const RunEvent &event) const {
  if (onEvent_)
    onEvent_(event);
}

// A small model takes thousands of steps a second, and an event may wake another process.
void TrainingLog::emitIfDue(const Progress &progress) {
  constexpr double kSecondsBetweenEvents = 0.1;
  const auto tenthsOf = [](const Progress &each) {
    return static_cast<int>(each.fractionDone * 10);
  };
  if (progress.reached.seconds - lastProgress_.reached.seconds < kSecondsBetweenEvents &&
      tenthsOf(progress) <= tenthsOf(lastProgress_))
    return;
  lastProgress_ = progress;
  emit(progress);
}

NamedNumbers TrainingLog::numbers() const {
  NamedNumbers numbers{{"log.seconds", result_.seconds},
                       {"log.epoch_loss", sinceEpoch_.sum},
                       {"log.epoch_examples", static_cast<double>(sinceEpoch_.examples)},
                       {"log.line_loss", sinceLine_.sum},
                       {"log.line_examples", static_cast<double>(sinceLine_.examples)}};
  if (result_.trainLoss)
    numbers["log.train_loss"] = *result_.trainLoss;
  return numbers;
}

/// A line that a killed process left unfinished goes too.
void TrainingLog::dropLinesAfter(int64_t step) {
  const std::string file = metricsFileIn(dir_);
  const Bytes content = readFile(file);
  std::string kept;
  for (const llvm::StringRef line : llvm::split(content.view(), '\n')) {
    const std::optional<llvm::json::Value> value =
        llvm::expectedToOptional(llvm::json::parse(line));
    const llvm::json::Object *fields = value ? value->getAsObject() : nullptr;
    if (fields == nullptr)
      continue;
    const int64_t itsStep = fields->getInteger("step").value_or(0);
    if (itsStep <= step)
      kept += line.str() + "\n";
    if (itsStep == step)
      linesOfStart_.insert(line.str() + "\n");
  }
  if (kept != content.view())
    writeFile(file, kept, IfExists::Replace);
}

void TrainingLog::rollBack(int64_t step, int64_t examples, const NamedNumbers &numbers) {
  const auto saved = [&](const char *name) { return numberOr(numbers, name, 0); };
  result_.steps = step;
  result_.examples = examples;
  result_.seconds = earlierSeconds_ = saved("log.seconds");
  if (numbers.contains("log.train_loss"))
    result_.trainLoss = saved("log.train_loss");
  sinceEpoch_ = {saved("log.epoch_loss"), static_cast<int64_t>(saved("log.epoch_examples"))};
  sinceLine_ = {saved("log.line_loss"), static_cast<int64_t>(saved("log.line_examples"))};
  if (dir_.empty())
    return;
  if (std::error_code ignored; std::filesystem::is_regular_file(metricsFileIn(dir_), ignored))
    dropLinesAfter(step);
  tensorBoard_.emplace(dir_, step);
  recentLines_ = {{.examples = examples, .seconds = earlierSeconds_}};
}

void TrainingLog::MeanLoss::add(const Interval &interval) {
  sum += interval.loss;
  examples += interval.lossExamples;
}

void TrainingLog::add(const Interval &interval) {
  const bool isLineDue = interval.endsEpoch || interval.endsRun ||
                         interval.step / kStepsBetweenLines > result_.steps / kStepsBetweenLines;
  result_.steps = interval.step;
  result_.examples += interval.examples;
  result_.seconds =
      earlierSeconds_ +
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  sinceEpoch_.add(interval);
  sinceLine_.add(interval);

  if (sinceLine_.examples > 0) {
    result_.trainLoss = sinceEpoch_.value();
    const Milestone now{.step = interval.step,
                        .epoch = interval.epoch + 1,
                        .examples = result_.examples,
                        .seconds = result_.seconds,
                        .loss = sinceLine_.value()};
    emitIfDue({.reached = now,
               .epochs = epochs_,
               .fractionDone = std::clamp(interval.fractionDone, 0.0, 1.0)});
    if (isLineDue) {
      writeTraining(now, interval.learningRates);
      sinceLine_ = {};
    }
  }
  if (interval.endsEpoch)
    sinceEpoch_ = {};
}

void TrainingLog::add(const TestResult &test) {
  result_.test = test;
  writeScores(result_.steps, "test", test);
}

void TrainingLog::addValidation(int64_t step, const TestResult &valid) {
  result_.valid = valid;
  writeScores(step, "valid", valid);
  emit(Validated{.step = step, .result = valid});
}

void TrainingLog::addTableRows(int64_t step, const NamedNumbers &rows) {
  NamedNumbers scalars;
  for (const auto &[table, count] : rows)
    scalars["rows/" + table] = count;
  appendScalars(step, scalars);
}

// Lines that waited for another trainer's loss come at once, and would show as a huge rate.
std::optional<double> TrainingLog::examplesPerSecondAt(const Milestone &now) {
  constexpr double kLeastSeconds = 1;
  recentLines_.push_back(now);
  while (recentLines_.size() > 1 && now.seconds - recentLines_[1].seconds >= kLeastSeconds)
    recentLines_.pop_front();
  const Milestone &since = recentLines_.front();
  if (now.examples == since.examples)
    return std::nullopt;
  return static_cast<double>(now.examples - since.examples) / (now.seconds - since.seconds);
}

void TrainingLog::writeTraining(const Milestone &now, const NamedNumbers &learningRates) {
  appendLine(toJson(now));
  NamedNumbers scalars{{"train/loss", now.loss}};
  if (const std::optional<double> rate = examplesPerSecondAt(now))
    scalars["train/examples_per_second"] = *rate;
  for (const auto &[name, rate] : learningRates)
    scalars[name.empty() ? "train/learning_rate" : "train/learning_rate/" + name] = rate;
  appendScalars(now.step, scalars);
}

/// After the prefix, a tag is the name by which a job watches the metric.
static void addMetrics(NamedNumbers &scalars, const std::string &prefix, const TestResult &result) {
  forEachMetric(result, [&](std::string_view name, double value) {
    scalars[prefix + std::string(name)] = value;
  });
  for (const TestResult &output : result.outputs)
    addMetrics(scalars, fmt::format("{}{}.", prefix, output.name), output);
  for (size_t index = 0; index < result.columns.size(); ++index)
    addMetrics(scalars, fmt::format("{}columns.{}.", prefix, index), result.columns[index]);
}

void TrainingLog::writeScores(int64_t step, const char *set, const TestResult &result) {
  appendLine(toJson(step, set, result));
  NamedNumbers scalars;
  addMetrics(scalars, fmt::format("{}/", set), result);
  appendScalars(step, scalars);
}

void TrainingLog::appendLine(const std::string &line) {
  if (!dir_.empty() && !linesOfStart_.contains(line))
    append(metricsFileIn(dir_), line);
}

void TrainingLog::appendScalars(int64_t step, const NamedNumbers &scalars) {
  if (tensorBoard_ && !scalars.empty())
    append(tensorBoard_->path(), tensorBoard_->recordsOf(step, scalars));
}

void TrainingLog::append(const std::string &path, const std::string &bytes) {
  if (failure_)
    return;
  std::ofstream file(path, std::ios::app);
  if (!(file << bytes << std::flush))
    failure_ = shardc::failure(path, "cannot write this file: {}", lastSystemError())
                   .fix("check the free space and the folder's permissions");
}

} // namespace shardc::runtime
