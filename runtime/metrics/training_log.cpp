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
  if (std::error_code ignored;
      !dir_.empty() && std::filesystem::is_regular_file(metricsFileIn(dir_), ignored))
    dropLinesAfter(step);
}

void TrainingLog::MeanLoss::add(const Interval &interval) {
  sum += interval.loss;
  examples += interval.lossExamples;
}

void TrainingLog::add(const Interval &interval) {
  constexpr int64_t kStepsBetweenLines = 100;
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
      append(toJson(now));
      sinceLine_ = {};
    }
  }
  if (interval.endsEpoch)
    sinceEpoch_ = {};
}

void TrainingLog::add(const TestResult &test) {
  result_.test = test;
  append(toJson(result_.steps, "test", test));
}

void TrainingLog::addValidation(int64_t step, const TestResult &valid) {
  result_.valid = valid;
  append(toJson(step, "valid", valid));
  emit(Validated{.step = step, .result = valid});
}

void TrainingLog::append(const std::string &line) {
  if (dir_.empty() || failure_ || linesOfStart_.contains(line))
    return;
  std::ofstream file(metricsFileIn(dir_), std::ios::app);
  if (!(file << line << std::flush))
    failure_ = shardc::failure(metricsFileIn(dir_), "cannot write this file: {}", lastSystemError())
                   .fix("check the free space and the folder's permissions");
}

} // namespace shardc::runtime
