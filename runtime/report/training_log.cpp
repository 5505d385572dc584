#include "runtime/report/training_log.h"

#include "ir/support/error.h"
#include "ir/support/files.h"

#include <fstream>

namespace shardc::runtime {

std::string metricsFileIn(const std::string &dir) { return dir + "/metrics.jsonl"; }

TrainingLog::TrainingLog(std::string dir, std::FILE *progress, int64_t epochs)
    : dir_(std::move(dir)) {
  if (progress != nullptr)
    progress_.emplace(progress, epochs);
}

void TrainingLog::MeanLoss::add(const Interval &interval) {
  sum += interval.loss;
  examples += interval.examples;
}

void TrainingLog::add(const Interval &interval) {
  constexpr int64_t kStepsBetweenLines = 100;
  const bool isLineDue =
      interval.endsEpoch || interval.step / kStepsBetweenLines > result_.steps / kStepsBetweenLines;
  result_.steps = interval.step;
  result_.examples += interval.examples;
  result_.seconds =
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
    if (progress_)
      progress_->show(now, interval.fractionDone);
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
  if (progress_)
    progress_->say(describe(valid, fmt::format("valid after step {}", step)));
}

void TrainingLog::append(const std::string &line) const {
  if (dir_.empty())
    return;
  std::ofstream file(metricsFileIn(dir_), std::ios::app);
  if (!(file << line << std::flush))
    throw failure(metricsFileIn(dir_), "cannot write this file: {}", lastSystemError())
        .fix("check the free space and the folder's permissions");
}

} // namespace shardc::runtime
