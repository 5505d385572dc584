#pragma once

#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <llvm/ADT/STLFunctionalExtras.h>

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

namespace shardc::runtime {

class TcpPipe;

/// Runs Asio's handlers on one thread at a time. That is the thread which sends or waits, so a
/// message costs no switch of threads. A keeper thread steps in when none has waited for a few
/// milliseconds.
class EventLoop {
public:
  using Clock = std::chrono::steady_clock;

  /// `takeWork` runs like a handler, after each `kick`, and tells whether it has left work for
  /// other handlers. The keeper starts at once.
  EventLoop(asio::io_context &context, std::function<bool()> takeWork);
  ~EventLoop();

  /// Never waits for another thread. A handler may call it too.
  void kick();
  /// Returns once some handlers have run, on any thread, or at the deadline. `isOver` must not
  /// become true in any other way.
  ///
  /// `onlySource` runs like a handler, and may name the one socket that can end the wait. A lone
  /// waiter then watches just that socket, so no other wakes it. It still runs the other
  /// handlers now and then.
  void serve(llvm::function_ref<bool()> isOver, Clock::time_point deadline,
             llvm::function_ref<TcpPipe *()> onlySource);

private:
  using Lock = std::unique_lock<std::mutex>;
  enum class Runner : uint8_t { None, Keeper, Caller, Watcher };

  void runAs(Runner runner, Lock &lock, llvm::function_ref<void()> work);
  void watch(TcpPipe &source, Clock::time_point now, Clock::time_point deadline);
  void keep();

  asio::io_context &context_;
  asio::executor_work_guard<asio::io_context::executor_type> neverRunsDry_;
  std::function<bool()> takeWork_;
  /// An eventfd, which ends a watcher's sleep.
  int alarm_;
  Clock::time_point nextSweep_;

  std::mutex mutex_;
  std::condition_variable released_, stopping_;
  Runner runner_ = Runner::None;
  /// Counts the times that a caller has waited.
  uint64_t turns_ = 0;
  /// Until then no thread watches one socket, since several have waited at once.
  Clock::time_point sharedUntil_;
  bool isKicked_ = false, isStopping_ = false;
  /// The threads that want the keeper to step back.
  std::atomic<int> claims_ = 0;
  std::thread keeper_;
};

} // namespace shardc::runtime
