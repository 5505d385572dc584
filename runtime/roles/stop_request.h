#pragma once

#include "ir/support/error.h"

#include <atomic>

namespace shardc::runtime {

/// Asks a job to save a checkpoint and end, as SIGTERM does. A signal handler may use it.
struct StopRequest {
  /// The roles that would act on it now. With none, nothing is there to be saved.
  std::atomic<int> listeners = 0;
  std::atomic<bool> isMade = false;
};

/// Keeps a role among a request's listeners, unless that is null.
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

  /// True once, after the request has been made.
  bool takeRequest() {
    const bool isNew = request_ != nullptr && !hasTaken_ && request_->isMade;
    hasTaken_ |= isNew;
    return isNew;
  }

private:
  StopRequest *request_;
  bool hasTaken_ = false;
};

/// What every role throws once a request to stop has been met, and its channel is closed.
class JobStopped : public Error {
public:
  explicit JobStopped(int64_t step)
      : Error(failure("", "the job was stopped by SIGTERM after step {}, which is saved", step)
                  .fix("run it again with --resume")) {}
};

} // namespace shardc::runtime
