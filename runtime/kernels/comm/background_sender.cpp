#include "runtime/kernels/comm/background_sender.h"

#include <iterator>
#include <utility>

namespace shardc::runtime::comm {

BackgroundSender::BackgroundSender(const Route &route, Channel &channel)
    : channel_(channel), merger_(route, channel, pool_), thread_([this] { work(); }) {
  const Lock lock(mutex_);
  for (Pushes *pushes : {&queue_, &taken_})
    pushes->reserve(kMostQueued * route.servers);
}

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

void BackgroundSender::submit(Pushes &push) {
  Lock lock(mutex_);
  await(lock, [&] { return queue_.size() < kMostQueued * push.size(); });
  // Sent from here it goes ahead of the next pull, so a trainer that nothing holds up sees its own
  // last step.
  if (!isBusy_ && isAcknowledged()) {
    takeAcknowledgements();
    sendSum(push);
    return;
  }
  std::ranges::move(push, std::back_inserter(queue_));
  isBusy_ = true;
  changed_.notify_all();
}

void BackgroundSender::flush() {
  Lock lock(mutex_);
  await(lock, [&] { return !isBusy_; });
  takeAcknowledgements();
}

void BackgroundSender::sendSum(Pushes &pushes) {
  const Route &route = merger_.route();
  for (int server = 0; server < route.servers; ++server) {
    if (std::ssize(pushes) > route.servers) {
      for (size_t index = server; index < pushes.size(); index += route.servers)
        merger_.add({Peer::server(server), pushes[index].release()});
      pushes[server] = merger_.mergeQueued(server);
    }
    pushes[server].send(Peer::server(server), route.edge, route.wire);
  }
  pushes.clear();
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

void BackgroundSender::work() {
  const auto takeQueue = [&] {
    const Lock lock(mutex_);
    changed_.notify_all();
    std::swap(queue_, taken_);
  };
  for (Lock lock(mutex_); !failure_;) {
    changed_.wait(lock, [&] { return isStopping_ || isBusy_; });
    if (isStopping_)
      return;
    lock.unlock();
    std::exception_ptr failure;
    try {
      takeAcknowledgements();
      takeQueue();
      sendSum(taken_);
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
