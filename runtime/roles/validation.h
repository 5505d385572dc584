#pragma once

#include "runtime/checkpoint/checkpoint.h"
#include "runtime/metrics/metric_watch.h"
#include "runtime/metrics/training_log.h"
#include "runtime/net/keep_alive.h"
#include "runtime/roles/role_process.h"

namespace shardc::runtime {

/// Scores the `valid` files during training, and acts on the result: the plateau schedule and the
/// early stop. Each trainer has one, and all of them decide alike.
class Validation {
public:
  /// Throws if the job watches a metric that the plan does not give.
  explicit Validation(const ir::Module &plan);

  bool isDue(int64_t step, bool endsEpoch) const;
  /// Every trainer calls this once all of them have finished the step.
  void run(RoleProcess &process, const Dataset &rows, const Statistics &statistics,
           TrainingLog &log, KeepAlive &keepAlive);
  bool endsTraining() const;
  /// The step of the validation that `early_stop` ranks first, or 0.
  int64_t bestStep() const { return stop_ ? stop_->watch.bestStep : 0; }
  /// Whether the last weights, scored out of turn, beat the best validation. If so, the log names
  /// them. The score counts for nothing else, so a resumed run decides as if it had not ended.
  bool rankLast(int64_t step, const TestResult &result, TrainingLog &log) const;
  /// Whether this process has scored the weights of that step.
  bool isOfStep(int64_t step) const { return hasRun_ && lastStep_ == step; }

  void save(NamedNumbers &numbers) const;
  void restore(const NamedNumbers &numbers, RoleState &state, TrainingLog &log);

private:
  struct Watched {
    MetricName metric;
    int64_t patience = 0;
    MetricWatch watch;
  };

  void followPlateau(int64_t step, double value);
  void publish(RoleState &state, TrainingLog &log) const;

  const ir::Job &job_;
  const ir::Schedule *schedule_;
  std::optional<Watched> stop_, plateau_;
  int64_t lastStep_ = 0;
  bool hasRun_ = false;
  double rateFactor_ = 1;
};

} // namespace shardc::runtime
