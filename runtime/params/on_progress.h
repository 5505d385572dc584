#pragma once

#include <cstdint>
#include <functional>

namespace shardc::runtime {

/// Called now and then during long work, so that peers can tell it from a stall. May be empty.
using OnProgress = std::function<void()>;

/// Calls an OnProgress after every few megabytes of work.
class ProgressMeter {
public:
  explicit ProgressMeter(OnProgress onProgress) : onProgress_(std::move(onProgress)) {}

  void add(int64_t bytes) {
    constexpr int64_t kBytesBetweenCalls = int64_t{4} << 20;
    unreported_ += bytes;
    if (unreported_ >= kBytesBetweenCalls)
      report();
  }

  void report() {
    unreported_ = 0;
    if (onProgress_)
      onProgress_();
  }

private:
  OnProgress onProgress_;
  int64_t unreported_ = 0;
};

} // namespace shardc::runtime
