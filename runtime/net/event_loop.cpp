#include "runtime/net/event_loop.h"

#include "ir/support/diagnostics.h"
#include "ir/support/files.h"
#include "runtime/net/tcp.h"

#include <asio/post.hpp>
#include <llvm/ADT/ScopeExit.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

namespace shardc::runtime {

constexpr std::chrono::milliseconds kKeepersPatience{5}, kBetweenSweeps{25}, kSharedFor{500};

static int openAlarm() {
  const int alarm = ::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  if (alarm < 0)
    throw failure("", "cannot make an eventfd: {}", lastSystemError())
        .fix("raise the limit on open files with `ulimit -n`");
  return alarm;
}

EventLoop::EventLoop(asio::io_context &context, std::function<bool()> takeWork)
    : context_(context), neverRunsDry_(context.get_executor()), takeWork_(std::move(takeWork)),
      alarm_(openAlarm()), keeper_([this, handler = DiagnosticScope::current()] {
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
  ::close(alarm_);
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
  if (runner_ == Runner::Watcher)
    ::eventfd_write(alarm_, 1);
}

void EventLoop::serve(llvm::function_ref<bool()> isOver, Clock::time_point deadline,
                      llvm::function_ref<TcpPipe *()> onlySource) {
  const Clock::time_point now = Clock::now();
  Lock lock(mutex_);
  ++claims_;
  if (runner_ == Runner::Keeper)
    asio::post(context_, [] {});
  else if (runner_ != Runner::None)
    sharedUntil_ = now + kSharedFor;
  if (runner_ == Runner::Watcher)
    ::eventfd_write(alarm_, 1);
  released_.wait_until(lock, deadline, [&] { return runner_ == Runner::None || isOver(); });
  --claims_;
  if (runner_ != Runner::None || isOver())
    return;
  ++turns_;
  // With no runner and the lock held, no handler runs.
  if (TcpPipe *source = claims_ == 0 && now >= sharedUntil_ ? onlySource() : nullptr)
    runAs(Runner::Watcher, lock, [&] { watch(*source, now, deadline); });
  else
    runAs(Runner::Caller, lock, [&] { context_.run_one_until(deadline); });
}

void EventLoop::watch(TcpPipe &source, Clock::time_point now, Clock::time_point deadline) {
  if (now >= nextSweep_) {
    nextSweep_ = now + kBetweenSweeps;
    context_.poll();
    return;
  }
  if (source.readNow())
    return;
  std::array watched{pollfd{.fd = source.descriptor(), .events = POLLIN},
                     pollfd{.fd = alarm_, .events = POLLIN}};
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - now);
  ::poll(watched.data(), watched.size(),
         static_cast<int>(std::clamp(left, {}, kBetweenSweeps).count()));
  if (watched[0].revents != 0)
    source.readNow();
  if (eventfd_t rings = 0; watched[1].revents != 0)
    ::eventfd_read(alarm_, &rings);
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
