#pragma once

#include "runtime/kernels/comm/push_format.h"

#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>

namespace shardc::runtime::comm {

/// Keeps one push of a trainer on its way. Pushes that come meanwhile are queued, and a thread
/// sends their sum once the servers have acknowledged, so a busy server gets fewer and larger
/// pushes.
class BackgroundSender {
public:
  /// For each push, a message for each server. The floats are still f32, so that a sum of pushes is
  /// rounded once.
  using Pushes = std::vector<MessageWriter>;

  /// `submit` waits when this many are queued.
  static constexpr size_t kMostQueued = 8;

  BackgroundSender(const Route &route, Channel &channel);
  BackgroundSender(const BackgroundSender &) = delete;
  BackgroundSender &operator=(const BackgroundSender &) = delete;
  ~BackgroundSender();

  /// Takes one push, and moves its messages out. `submit` and `flush` rethrow the thread's error,
  /// and their waits have the channel's deadline.
  void submit(Pushes &push);
  void flush();

private:
  using Lock = std::unique_lock<std::mutex>;

  void sendSum(Pushes &pushes);
  bool isAcknowledged();
  void takeAcknowledgements();
  void work();
  void await(Lock &lock, llvm::function_ref<bool()> isReady);

  Channel &channel_;
  /// Has no workers, since the trainer needs the cores meanwhile.
  ThreadPool pool_{1};
  PushMerger merger_;
  Pushes taken_;
  bool isInFlight_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  Pushes queue_;
  /// The members above the mutex belong to the thread while it is busy, and else to the trainer.
  bool isBusy_ = false;
  bool isStopping_ = false;
  std::exception_ptr failure_;
  std::thread thread_;
};

} // namespace shardc::runtime::comm
