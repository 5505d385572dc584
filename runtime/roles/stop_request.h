#pragma once

#include "ir/support/error.h"

#include <atomic>
#include <cstring>

namespace shardc::runtime {

/// Asks one job to save a checkpoint and end. Any thread or signal handler may use it.
struct StopRequest {
  /// Stands in for the signal of a request that no signal made.
  static constexpr int kByCaller = -1;

  /// Only the first request counts.
  void ask(int cause = kByCaller) {
    int none = 0;
    signal.compare_exchange_strong(none, cause);
  }

  /// The signal that made the request; 0 until then.
  std::atomic<int> signal = 0;
  /// Makes a launcher kill its roles, where it would otherwise wait for their checkpoint.
  std::atomic<bool> isUrgent = false;
  /// The roles that would act on a request now. With none, there is nothing to save.
  std::atomic<int> listeners = 0;
  /// The launchers that would pass a request on to their roles.
  std::atomic<int> launchers = 0;
};

/// Keeps a role among a request's listeners, unless the request is null.
class StopListener {
public:
  explicit StopListener(StopRequest *request) : request_(request) {
    if (request_ != nullptr)
      ++request_->listeners;
  }
  StopListener(const StopListener &) = delete;
  StopListener &operator=(const StopListener &) = delete;
  ~StopListener() {
    if (request_ != nullptr)
      --request_->listeners;
  }

  /// The request's signal, once; otherwise 0.
  int takeSignal() {
    const int signal = request_ == nullptr || hasTaken_ ? 0 : request_->signal.load();
    hasTaken_ |= signal != 0;
    return signal;
  }

private:
  StopRequest *request_;
  bool hasTaken_ = false;
};

/// What every role throws when the job has ended early but in good order, with its channel closed.
class JobStopped : public Error {
public:
  explicit JobStopped(const Error &why) : Error(why) {}
};

/// "SIGKILL", or the words for kByCaller.
inline std::string signalName(int signal) {
  if (signal == StopRequest::kByCaller)
    return "its caller";
  const char *name = ::sigabbrev_np(signal);
  return name != nullptr ? fmt::format("SIG{}", name) : fmt::format("signal {}", signal);
}

inline Error stoppedUnsaved(int signal) {
  return failure("", "the job was stopped by {}", signalName(signal))
      .fix("run it again when it can finish");
}

} // namespace shardc::runtime
