#include "runtime/comm/background_sender.h"

#include <utility>

namespace shardc::runtime::comm {

BackgroundSender::BackgroundSender(const Route &route, Channel &channel)
    : channel_(channel), merger_(route, channel), thread_([this] { work(); }) {}

BackgroundSender::~BackgroundSender() {
  {
    const Lock lock(mutex_);
    isStopping_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void BackgroundSender::await(Lock &lock, llvm::function_ref<bool()> isReady) {
  changed_.wait(lock, [&] { return failure_ || isReady(); });
  if (failure_)
    std::rethrow_exception(failure_);
}

void BackgroundSender::submit(Push push) {
  Lock lock(mutex_);
  await(lock, [&] { return queue_.size() < kMostQueued; });
  // Sent from here it goes ahead of the next pull, so a trainer that nothing holds up sees its own
  // last step.
  if (!isBusy_ && isAcknowledged()) {
    takeAcknowledgements();
    send(std::move(push));
    return;
  }
  queue_.push_back(std::move(push));
  isBusy_ = true;
  changed_.notify_all();
}

void BackgroundSender::flush() {
  Lock lock(mutex_);
  await(lock, [&] { return !isBusy_; });
  takeAcknowledgements();
}

void BackgroundSender::send(Push push) {
  for (int server = 0; server < merger_.route().servers; ++server)
    push[server].send(Peer::server(server), merger_.route().edge, merger_.route().wire);
  isInFlight_ = true;
}

bool BackgroundSender::isAcknowledged() {
  for (int server = 0; isInFlight_ && server < merger_.route().servers; ++server)
    if (!channel_.hasArrived(Peer::server(server), merger_.route().replyEdge))
      return false;
  return true;
}

void BackgroundSender::takeAcknowledgements() {
  for (int server = 0; isInFlight_ && server < merger_.route().servers; ++server)
    channel_.receive(Peer::server(server), merger_.route().replyEdge);
  isInFlight_ = false;
}

BackgroundSender::Push BackgroundSender::merge(std::vector<Push> pushes) {
  if (pushes.size() == 1)
    return std::move(pushes.front());
  Push merged;
  for (int server = 0; server < merger_.route().servers; ++server) {
    for (Push &push : pushes)
      merger_.add({Peer::server(server), push[server].release()});
    merged.push_back(merger_.mergeQueued(server));
  }
  return merged;
}

void BackgroundSender::work() {
  const auto takeQueue = [&] {
    const Lock lock(mutex_);
    changed_.notify_all();
    return std::exchange(queue_, {});
  };
  for (Lock lock(mutex_); !failure_;) {
    changed_.wait(lock, [&] { return isStopping_ || isBusy_; });
    if (isStopping_)
      return;
    lock.unlock();
    std::exception_ptr failure;
    try {
      takeAcknowledgements();
      send(merge(takeQueue()));
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    failure_ = failure;
    isBusy_ = !queue_.empty();
    changed_.notify_all();
  }
}

} // namespace shardc::runtime::comm
