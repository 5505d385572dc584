#include "runtime/kernels/cuda/support/watchdog.h"

#include <condition_variable>

namespace shardc::runtime::cuda {

Watchdog::Watchdog(Seconds limit, std::function<void()> rescue)
    : limit_(limit), rescue_(std::move(rescue)),
      thread_([this](const std::stop_token &stop) { watch(stop); }) {}

bool Watchdog::run(llvm::function_ref<void()> call) {
  const auto setElapsed = [&](std::optional<Seconds> elapsed) {
    const std::scoped_lock lock(mutex_);
    elapsed_ = elapsed;
    return !hasRescued_;
  };
  setElapsed(Seconds::zero());
  try {
    call();
  } catch (...) {
    setElapsed(std::nullopt);
    throw;
  }
  return setElapsed(std::nullopt);
}

void Watchdog::watch(const std::stop_token &stop) {
  constexpr std::chrono::milliseconds kTick{100};
  std::condition_variable_any sleep;
  std::unique_lock lock(mutex_);
  while (!sleep.wait_for(lock, stop, kTick, [&] { return stop.stop_requested(); })) {
    if (!elapsed_)
      continue;
    if (*elapsed_ >= limit_) {
      rescue_();
      hasRescued_ = true;
      return;
    }
    *elapsed_ += kTick;
  }
}

} // namespace shardc::runtime::cuda
