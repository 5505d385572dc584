#pragma once

#include "runtime/metrics/training_log.h"
#include "runtime/net/keep_alive.h"
#include "runtime/roles/control.h"

#include <deque>

namespace shardc::runtime {

/// Brings every trainer's losses to trainer 0's log, without making one wait for another until all
/// pause. All trainers report after the same steps, for as long as they train.
class Reports {
public:
  Reports(Channel &channel, Peer self, const ir::Cluster &cluster, int64_t stepsDone,
          TrainingLog &log, KeepAlive &keepAlive)
      : channel_(channel), control_(channel, self, cluster), self_(self), log_(log),
        keepAlive_(keepAlive), others_(cluster.trainers - 1, {.step = stepsDone}) {}

  /// Takes an interval with this trainer's own loss.
  void add(const TrainingLog::Interval &interval);
  /// On trainer 0: waits for the others' losses, and logs all that it has been given.
  void flush() { logArrived(/*waits=*/true); }
  /// This trainer adds nothing more. Steps that it has not reached are never logged.
  void end();

private:
  void logArrived(bool waits);
  /// Adds the other trainers' losses to the interval, and gives whether all have come.
  bool collect(TrainingLog::Interval &interval, bool waits);

  Channel &channel_;
  Control control_;
  Peer self_;
  TrainingLog &log_;
  KeepAlive &keepAlive_;
  std::deque<TrainingLog::Interval> incomplete_;
  /// The last report that each trainer after the first has sent.
  std::vector<control::LossReport> others_;
};

} // namespace shardc::runtime
