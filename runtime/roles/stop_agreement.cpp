#include "runtime/roles/stop_agreement.h"

#include "ir/support/diagnostics.h"
#include "runtime/net/wait_check.h"

#include <algorithm>
#include <csignal>

namespace shardc::runtime {

/// How long slow trainers in async and geo get to reach the last step. A scheduler's grace period
/// is often 30 s, and the save must fit into it too.
static constexpr Seconds kTimeToCatchUp{5};

StopAgreement::StopAgreement(Channel &channel, Peer self, const ir::Cluster &cluster,
                             int64_t stepsDone, const Options &options)
    : channel_(channel), self_(self), cluster_(cluster), options_(options),
      peers_(peersOf(cluster, self)), listener_(options.isNeeded ? options.request : nullptr),
      own_{.begun = stepsDone, .done = stepsDone} {
  if (options.isNeeded)
    thread_ = std::thread([this, handler = DiagnosticScope::current()] {
      const DiagnosticScope scope(handler);
      talk();
    });
}

StopAgreement::Next StopAgreement::before(int64_t step) {
  Lock lock(mutex_);
  // The thread's waits have the channel's deadlines.
  changed_.wait(lock, [&] { return !isHeld_ || failure_; });
  if (failure_)
    std::rethrow_exception(failure_);
  if (step - 1 == decision_.saveAfter && std::exchange(savedStep_, step - 1) != step - 1)
    return Next::Save;
  if (step > decision_.lastStep)
    return Next::Stop;
  own_.begun = step;
  return Next::Step;
}

void StopAgreement::noteStepDone() {
  const Lock lock(mutex_);
  own_.done = own_.begun;
}

void StopAgreement::noteSaved() {
  const Lock lock(mutex_);
  savedAt_ = Clock::now();
}

void StopAgreement::postponeSave() {
  const Lock lock(mutex_);
  if (savedAt_)
    savedAt_ = Clock::now();
}

void StopAgreement::noteFailure() {
  const Lock lock(mutex_);
  own_.hasFailed = 1;
}

void StopAgreement::throwIfAbandoned() const {
  const Lock lock(mutex_);
  if (decision_.abandons != 0)
    throw Abandoned();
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

int StopAgreement::signal() {
  takeRequests();
  return signal_;
}

void StopAgreement::talk() {
  // A signal handler cannot wake a thread through a condition variable.
  constexpr std::chrono::milliseconds kPeriod{20};
  const auto endsWithin = [this](std::chrono::milliseconds time) {
    Lock lock(mutex_);
    return changed_.wait_for(lock, time, [&] { return isEnding_; });
  };
  const WaitCheck check([&] {
    if (endsWithin({}))
      throw Abandoned();
  });
  try {
    while (!endsWithin(kPeriod))
      if (self_ == kChief)
        lead();
      else
        follow();
  } catch (...) {
    const Lock lock(mutex_);
    failure_ = std::current_exception();
    changed_.notify_all();
  }
}

void StopAgreement::takeRequests() {
  const auto take = [&](int signal) {
    if (signal_ == 0 && signal == SIGINT)
      remark("", "saving a checkpoint first; a second SIGINT ends the job at once");
    signal_ = signal_ == 0 ? signal : signal_;
    askedAt_ = askedAt_.value_or(Clock::now());
  };
  if (const int signal = listener_.takeSignal(); signal != 0)
    take(signal);
  for (const Peer peer : peers_)
    if (channel_.hasArrived(peer, control::kInterrupt.edge))
      take(control_.receive(control::kInterrupt, peer));
}

void StopAgreement::lead() {
  takeRequests();
  Lock lock(mutex_);
  if (own_.hasFailed != 0 && !askedAt_)
    askedAt_ = Clock::now();
  const bool isSaveDue =
      options_.savePeriod && savedAt_ && Clock::now() - *savedAt_ >= *options_.savePeriod;
  if (decision_.abandons != 0 || (!askedAt_ && !isSaveDue))
    return;
  lock.unlock();

  std::vector<Status> trainers{hold()};
  control_.broadcast(control::kHold);
  std::ranges::copy(control_.replies(control::kHold), std::back_inserter(trainers));
  const Decision decision = decide(trainers);
  control_.broadcast(control::kLastStep, decision);
  adopt(decision);
}

void StopAgreement::follow() {
  const int signal = listener_.takeSignal();
  Lock lock(mutex_);
  const bool hasJustFailed = own_.hasFailed != 0 && !std::exchange(hasToldOfFailure_, true);
  lock.unlock();
  if (signal != 0 || hasJustFailed)
    control_.notify(control::kInterrupt, signal);
  if (!channel_.hasArrived(kChief, control::kHold.edge))
    return;
  control_.receive(control::kHold);
  control_.reply(control::kHold, hold());
  adopt(control_.receive(control::kLastStep));
}

StopAgreement::Status StopAgreement::hold() {
  const Lock lock(mutex_);
  isHeld_ = true;
  return own_;
}

void StopAgreement::adopt(const Decision &decision) {
  const Lock lock(mutex_);
  if (decision.saveAfter != decision_.saveAfter)
    savedAt_.reset();
  decision_ = decision;
  isHeld_ = false;
  changed_.notify_all();
}

StopAgreement::Decision StopAgreement::decide(const std::vector<Status> &trainers) {
  Decision next = decision_;
  const int64_t furthest = std::ranges::max(trainers, {}, &Status::begun).begun,
                slowest = std::ranges::min(trainers, {}, &Status::done).done;
  if (!askedAt_) {
    next.saveAfter = furthest;
    return next;
  }
  next.lastStep = std::min(next.lastStep, furthest);
  bool hasAnyFailed = false;
  for (const Status &trainer : trainers)
    if (trainer.hasFailed != 0) {
      next.lastStep = std::min(next.lastStep, trainer.done);
      hasAnyFailed = true;
    }
  if (cluster_.isAsynchronous() && Clock::now() - *askedAt_ > kTimeToCatchUp)
    next.lastStep = std::min(next.lastStep, slowest);
  // Giving up a collective breaks its links, which a trainer still in the last step needs.
  const bool abandons = slowest >= next.lastStep && (hasAnyFailed || options_.cutsValidationShort);
  next.abandons = abandons ? 1 : 0;
  return next;
}

} // namespace shardc::runtime
