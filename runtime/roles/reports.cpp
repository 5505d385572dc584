#include "runtime/roles/reports.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime {

void Reports::add(const TrainingLog::Interval &interval) {
  if (self_ != kChief) {
    control_.notify(
        control::kLoss,
        {.step = interval.step, .examples = interval.lossExamples, .loss = interval.loss});
    return;
  }
  incomplete_.push_back(interval);
  logArrived(/*waits=*/false);
}

void Reports::end() {
  if (self_ == kChief)
    flush();
  else
    control_.notify(control::kLoss, {.isLast = 1});
}

bool Reports::collect(TrainingLog::Interval &interval, bool waits) {
  for (auto [index, last] : llvm::enumerate(others_)) {
    const Peer trainer = Peer::trainer(static_cast<int>(index) + 1);
    while (last.step < interval.step && last.isLast == 0) {
      if (!waits && !channel_.hasArrived(trainer, control::kLoss.edge))
        return false;
      const control::LossReport report = control_.receive(control::kLoss, trainer);
      interval.loss += report.loss;
      interval.lossExamples += report.examples;
      last = {.step = std::max(last.step, report.step), .isLast = report.isLast};
    }
  }
  return true;
}

void Reports::logArrived(bool waits) {
  for (; !incomplete_.empty() && collect(incomplete_.front(), waits); incomplete_.pop_front()) {
    const TrainingLog::Interval &interval = incomplete_.front();
    if (llvm::all_of(others_,
                     [&](const control::LossReport &last) { return last.step >= interval.step; }))
      keepAlive_.during([&] { log_.add(interval); });
  }
}

} // namespace shardc::runtime
