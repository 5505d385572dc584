#include "runtime/roles/stop_agreement.h"

#include "runtime/comm/message.h"
#include "runtime/roles/topology.h"

#include <algorithm>

namespace shardc::runtime {

StopAgreement::StopAgreement(Channel &channel, Peer self, const ir::Cluster &cluster,
                             int64_t stepsDone, StopRequest *request)
    : channel_(channel), self_(self), trainers_(cluster.trainers), peers_(peersOf(cluster, self)),
      listener_(request), begun_(stepsDone) {
  if (request != nullptr)
    thread_ = std::thread([this] { watch(); });
}

bool StopAgreement::mayBegin(int64_t step) {
  Lock lock(mutex_);
  // The thread's waits have the channel's deadlines.
  changed_.wait(lock, [&] { return !isAgreeing_; });
  if (failure_)
    std::rethrow_exception(failure_);
  if (lastStep_ && step > *lastStep_)
    return false;
  begun_ = step;
  return true;
}

void StopAgreement::end() {
  {
    const Lock lock(mutex_);
    isEnding_ = true;
  }
  changed_.notify_all();
  if (thread_.joinable())
    thread_.join();
}

void StopAgreement::watch() {
  // A signal handler cannot wake a thread through a condition variable.
  constexpr std::chrono::milliseconds kPeriod{20};
  std::optional<int64_t> lastStep;
  std::exception_ptr failure;
  try {
    while (!isTimeToAgree())
      if (Lock lock(mutex_); changed_.wait_for(lock, kPeriod, [&] { return isEnding_; }))
        return;
    Lock lock(mutex_);
    isAgreeing_ = true;
    const int64_t begun = begun_;
    lock.unlock();
    lastStep = agreeOnLastStep(begun);
  } catch (...) {
    failure = std::current_exception();
  }
  const Lock lock(mutex_);
  lastStep_ = lastStep;
  failure_ = failure;
  isAgreeing_ = false;
  changed_.notify_all();
}

bool StopAgreement::isTimeToAgree() {
  const bool isAsked = listener_.takeRequest();
  if (self_ == kChief)
    return isAsked || std::ranges::any_of(peers_, [&](Peer peer) {
             return channel_.hasArrived(peer, control::kInterrupt);
           });
  if (isAsked)
    sendText(channel_, kChief, control::kInterrupt, "");
  return channel_.hasArrived(kChief, control::kLastStep);
}

int64_t StopAgreement::agreeOnLastStep(int64_t begun) {
  const auto tell = [&](Peer peer, int64_t step) {
    sendValues(channel_, peer, control::kLastStep, llvm::ArrayRef(step));
  };
  const auto hear = [&](Peer peer) {
    return MessageReader(channel_, peer, control::kLastStep).take<int64_t>(1).front();
  };
  if (self_ != kChief) {
    hear(kChief);
    tell(kChief, begun);
    return hear(kChief);
  }
  int64_t last = begun;
  for (int index = 1; index < trainers_; ++index)
    tell(Peer::trainer(index), begun);
  for (int index = 1; index < trainers_; ++index)
    last = std::max(last, hear(Peer::trainer(index)));
  for (int index = 1; index < trainers_; ++index)
    tell(Peer::trainer(index), last);
  return last;
}

} // namespace shardc::runtime
