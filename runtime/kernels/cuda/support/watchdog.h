#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include <chrono>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

namespace shardc::runtime::cuda {

/// A thread that frees another from a call that has no deadline of its own.
class Watchdog {
public:
  using Seconds = std::chrono::duration<double>;

  /// `rescue` runs at most once, on the watchdog's thread, and only while `run` is in its call.
  Watchdog(Seconds limit, std::function<void()> rescue);

  /// False if the call, or an earlier one, had to be rescued.
  bool run(llvm::function_ref<void()> call);

private:
  void watch(const std::stop_token &stop);

  Seconds limit_;
  std::function<void()> rescue_;
  std::mutex mutex_;
  /// The present call's duration, counted in ticks so that time spent suspended is left out.
  std::optional<Seconds> elapsed_;
  bool hasRescued_ = false;
  std::jthread thread_;
};

} // namespace shardc::runtime::cuda
