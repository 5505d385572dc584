#include "runtime/roles/reports.h"

#include "runtime/comm/message.h"
#include "runtime/roles/topology.h"

namespace shardc::runtime {

void Reports::add(const TrainingLog::Interval &interval) {
  if (self_ != kChief) {
    sendValues(channel_, kChief, control::kLoss, llvm::ArrayRef(interval.loss));
    return;
  }
  incomplete_.push_back(interval);
  logArrived(/*waits=*/false);
}

void Reports::logArrived(bool waits) {
  while (!incomplete_.empty()) {
    for (; nextTrainer_ < trainers_; ++nextTrainer_) {
      const Peer trainer = Peer::trainer(nextTrainer_);
      if (!waits && !channel_.hasArrived(trainer, control::kLoss))
        return;
      incomplete_.front().loss +=
          MessageReader(channel_, trainer, control::kLoss).take<double>(1).front();
    }
    log_.add(incomplete_.front());
    incomplete_.pop_front();
    nextTrainer_ = 1;
    // A fast trainer may wait for the slowest far longer than the timeout.
    tellOthers(control::kHold,
               [&](Peer peer) { return channel_.hasArrived(peer, control::kDone); });
  }
}

void Reports::tellOthers(std::string_view edge, llvm::function_ref<bool(Peer)> isTold) {
  for (int index = 1; index < trainers_; ++index)
    if (isTold(Peer::trainer(index)))
      sendText(channel_, Peer::trainer(index), edge, "");
}

void Reports::gather() {
  if (self_ == kChief) {
    logArrived(/*waits=*/true);
    for (int index = 1; index < trainers_; ++index)
      channel_.receive(Peer::trainer(index), control::kDone);
    return;
  }
  sendText(channel_, kChief, control::kDone, "");
}

void Reports::release() {
  if (self_ == kChief) {
    tellOthers(control::kRelease, [](Peer) { return true; });
    return;
  }
  const auto isNews = [](Peer from, std::string_view edge) {
    return from == kChief && (edge == control::kHold || edge == control::kRelease);
  };
  for (std::string edge; edge != control::kRelease; channel_.receive(kChief, edge))
    edge = channel_.next(kChief, isNews).edge;
}

} // namespace shardc::runtime
