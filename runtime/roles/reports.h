#pragma once

#include "runtime/channel/channel.h"
#include "runtime/report/training_log.h"

#include <deque>

namespace shardc::runtime {

/// Brings every trainer's losses to trainer 0's log, without making one wait for another until all
/// pause. All trainers report after the same steps.
class Reports {
public:
  Reports(Channel &channel, Peer self, int trainers, TrainingLog &log)
      : channel_(channel), self_(self), trainers_(trainers), log_(log) {}

  /// With this trainer's own loss.
  void add(const TrainingLog::Interval &interval);

  /// Says that this trainer has paused. Trainer 0 returns once all have, and the others at once.
  void gather();
  /// The others return once trainer 0 has called it.
  void release();

private:
  void logArrived(bool waits);
  void tellOthers(std::string_view edge, llvm::function_ref<bool(Peer)> isTold);

  Channel &channel_;
  Peer self_;
  int trainers_;
  TrainingLog &log_;
  std::deque<TrainingLog::Interval> incomplete_;
  /// The next trainer whose loss the first incomplete interval lacks.
  int nextTrainer_ = 1;
};

} // namespace shardc::runtime
