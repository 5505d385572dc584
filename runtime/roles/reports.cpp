#include "runtime/roles/reports.h"

#include "runtime/kernels/comm/message.h"
#include "runtime/roles/topology.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime {

void Reports::add(const TrainingLog::Interval &interval) {
  if (self_ != kChief) {
    sendValues<Share>(
        channel_, kChief, control::kLoss,
        Share{.step = interval.step, .examples = interval.lossExamples, .loss = interval.loss});
    return;
  }
  incomplete_.push_back(interval);
  logArrived(/*waits=*/false);
}

void Reports::end() {
  if (self_ == kChief)
    flush();
  else
    sendValues<Share>(channel_, kChief, control::kLoss, Share{.isLast = 1});
}

bool Reports::collect(TrainingLog::Interval &interval, bool waits) {
  for (auto [index, last] : llvm::enumerate(others_)) {
    const Peer trainer = Peer::trainer(static_cast<int>(index) + 1);
    while (last.step < interval.step && last.isLast == 0) {
      if (!waits && !channel_.hasArrived(trainer, control::kLoss))
        return false;
      const Share share = MessageReader(channel_, trainer, control::kLoss).take<Share>(1).front();
      interval.loss += share.loss;
      interval.lossExamples += share.examples;
      last = {.step = std::max(last.step, share.step), .isLast = share.isLast};
    }
  }
  return true;
}

void Reports::logArrived(bool waits) {
  for (; !incomplete_.empty() && collect(incomplete_.front(), waits); incomplete_.pop_front()) {
    const TrainingLog::Interval &interval = incomplete_.front();
    if (llvm::all_of(others_, [&](const Share &last) { return last.step >= interval.step; }))
      keepAlive_.during([&] { log_.add(interval); });
  }
}

} // namespace shardc::runtime
