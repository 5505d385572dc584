#include "runtime/roles/validation.h"

#include "runtime/roles/control.h"
#include "runtime/roles/inference.h"

#include <cmath>

namespace shardc::runtime {

Validation::Validation(const ir::Module &plan)
    : job_(jobOf(plan)), schedule_(job_.findSchedule(ir::ScheduleKind::Plateau)) {
  const auto watched = [&](const auto &spec) {
    const std::vector<Head> heads =
        headsOf(plan, programOf(plan, ir::Role::Trainer, ir::phase::kEval));
    const ir::Ints ranks = job_.ranksCandidates() ? job_.retrieval->k : ir::Ints();
    return Watched{.metric = MetricName(spec.metric, spec.place, heads, ranks),
                   .patience = spec.patience};
  };
  if (job_.train.earlyStop)
    stop_ = watched(*job_.train.earlyStop);
  if (schedule_ != nullptr)
    plateau_ = watched(*schedule_);
}

bool Validation::isDue(int64_t step, bool endsEpoch) const {
  const std::optional<int64_t> &every = job_.train.evalEvery;
  return !job_.data.valid.empty() && step > lastStep_ && (every ? step % *every == 0 : endsEpoch);
}

void Validation::run(RoleProcess &process, const Dataset &rows, const Statistics &statistics,
                     TrainingLog &log, KeepAlive &keepAlive) {
  RoleState &state = process.state();
  std::array<double, 2> values{};
  if (const std::optional<TestResult> result = evaluate(process, rows, statistics, &keepAlive)) {
    keepAlive.during([&] { log.addValidation(state.progress.stepsDone, *result); });
    values = {stop_ ? stop_->metric.valueIn(*result) : 0,
              plateau_ ? plateau_->metric.valueIn(*result) : 0};
  } else {
    values = controlOf(state).receive(control::kValidated);
  }
  // Only now, so that a run that stops before this point validates again when it is resumed.
  lastStep_ = state.progress.stepsDone;
  hasRun_ = true;
  if (stop_)
    stop_->watch.add(lastStep_, values[0], stop_->metric.goal(), /*margin=*/0);
  if (plateau_)
    followPlateau(lastStep_, values[1]);
  // The servers hear of a new learning rate before any trainer goes on.
  publish(state, log);
  if (state.self == kChief)
    controlOf(state).broadcast(control::kValidated, values);
}

bool Validation::rankLast(int64_t step, const TestResult &result, TrainingLog &log) const {
  if (bestStep() == 0 || bestStep() == step)
    return false;
  MetricWatch watch = stop_->watch;
  watch.add(step, stop_->metric.valueIn(result), stop_->metric.goal(), /*margin=*/0);
  if (watch.bestStep == step)
    log.setBest({.step = step, .value = watch.best, .endedTraining = endsTraining()});
  return watch.bestStep == step;
}

void Validation::followPlateau(int64_t step, double value) {
  constexpr double kMargin = 1e-4;
  plateau_->watch.add(step, value, plateau_->metric.goal(), kMargin);
  if (plateau_->watch.misses <= plateau_->patience)
    return;
  plateau_->watch.misses = 0;
  rateFactor_ = std::max(rateFactor_ * schedule_->factor, schedule_->minFactor);
}

bool Validation::endsTraining() const { return stop_ && stop_->watch.misses >= stop_->patience; }

void Validation::publish(RoleState &state, TrainingLog &log) const {
  if (stop_ && stop_->watch.bestStep > 0)
    log.setBest({.step = stop_->watch.bestStep,
                 .value = stop_->watch.best,
                 .endedTraining = endsTraining()});
  if (std::exchange(state.progress.rateFactor, rateFactor_) == rateFactor_ || state.self != kChief)
    return;
  controlOf(state).broadcast(control::kRateFactor, rateFactor_);
}

void Validation::save(NamedNumbers &numbers) const {
  const auto saveWatch = [&](const std::string &name, const MetricWatch &watch) {
    numbers[name + ".best_step"] = static_cast<double>(watch.bestStep);
    numbers[name + ".best"] = watch.best;
    numbers[name + ".misses"] = static_cast<double>(watch.misses);
  };
  if (lastStep_ > 0)
    numbers["valid.step"] = static_cast<double>(lastStep_);
  if (stop_)
    saveWatch("early_stop." + stop_->metric.name(), stop_->watch);
  if (plateau_) {
    saveWatch("plateau." + plateau_->metric.name(), plateau_->watch);
    numbers["plateau.factor"] = rateFactor_;
  }
}

void Validation::restore(const NamedNumbers &numbers, RoleState &state, TrainingLog &log) {
  const auto watchOf = [&](const std::string &name) {
    return MetricWatch{.bestStep = std::llround(numberOr(numbers, name + ".best_step", 0)),
                       .best = numberOr(numbers, name + ".best", 0),
                       .misses = std::llround(numberOr(numbers, name + ".misses", 0))};
  };
  lastStep_ = std::llround(numberOr(numbers, "valid.step", 0));
  if (stop_)
    stop_->watch = watchOf("early_stop." + stop_->metric.name());
  if (plateau_) {
    plateau_->watch = watchOf("plateau." + plateau_->metric.name());
    rateFactor_ = numberOr(numbers, "plateau.factor", 1);
  }
  publish(state, log);
}

} // namespace shardc::runtime
