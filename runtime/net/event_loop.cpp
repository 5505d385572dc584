#include "runtime/net/event_loop.h"

#include "ir/support/diagnostics.h"

#include <asio/post.hpp>
#include <llvm/ADT/ScopeExit.h>

#include <utility>

namespace shardc::runtime {

constexpr std::chrono::milliseconds kKeepersPatience{5};

EventLoop::EventLoop(asio::io_context &context, std::function<bool()> takeWork)
    : context_(context), neverRunsDry_(context.get_executor()), takeWork_(std::move(takeWork)),
      keeper_([this, handler = DiagnosticScope::current()] {
        const DiagnosticScope scope(handler);
        keep();
      }) {}

EventLoop::~EventLoop() {
  {
    const Lock lock(mutex_);
    isStopping_ = true;
    ++claims_;
  }
  asio::post(context_, [] {});
  stopping_.notify_one();
  keeper_.join();
}

void EventLoop::runAs(Runner runner, Lock &lock, llvm::function_ref<void()> work) {
  runner_ = runner;
  const auto release = llvm::make_scope_exit([&] {
    if (!lock.owns_lock())
      lock.lock();
    runner_ = Runner::None;
    released_.notify_all();
  });
  lock.unlock();
  work();
  for (lock.lock(); isKicked_; lock.lock()) {
    lock.unlock();
    context_.poll();
  }
}

void EventLoop::kick() {
  Lock lock(mutex_);
  if (runner_ == Runner::None) {
    runAs(Runner::Caller, lock, [&] {
      if (takeWork_())
        context_.poll();
    });
    return;
  }
  if (std::exchange(isKicked_, true))
    return;
  asio::post(context_, [this] {
    {
      const Lock inner(mutex_);
      isKicked_ = false;
    }
    takeWork_();
  });
}

void EventLoop::serve(llvm::function_ref<bool()> isOver,
                      std::chrono::steady_clock::time_point deadline) {
  Lock lock(mutex_);
  ++claims_;
  if (runner_ == Runner::Keeper)
    asio::post(context_, [] {});
  released_.wait_until(lock, deadline, [&] { return runner_ == Runner::None || isOver(); });
  --claims_;
  if (runner_ != Runner::None || isOver())
    return;
  ++turns_;
  runAs(Runner::Caller, lock, [&] { context_.run_one_until(deadline); });
}

void EventLoop::keep() {
  Lock lock(mutex_);
  for (uint64_t seen = 0; !isStopping_;) {
    if (turns_ == seen && runner_ == Runner::None && claims_ == 0)
      runAs(Runner::Keeper, lock, [&] {
        while (claims_ == 0)
          context_.run_one();
      });
    seen = turns_;
    stopping_.wait_for(lock, kKeepersPatience, [&] { return isStopping_; });
  }
}

} // namespace shardc::runtime
