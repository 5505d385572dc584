#pragma once

#include <llvm/ADT/ArrayRef.h>

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

namespace shardc::runtime {

/// When one role did what, for Chrome's trace viewer. Times are the wall clock's, which is all that
/// machines share.
class Trace {
  using Clock = std::chrono::system_clock;

public:
  /// Later spans are counted and dropped, so that a long run's memory stays bounded.
  static constexpr size_t kMostSpans = 200'000;

  /// Records its own lifetime, unless `trace` is null. `name` must outlive the trace.
  class Span {
  public:
    Span(Trace *trace, std::string_view name, int64_t step)
        : trace_(trace), name_(name), step_(step),
          start_(trace == nullptr ? Clock::time_point() : Clock::now()) {}
    Span(const Span &) = delete;
    Span &operator=(const Span &) = delete;
    ~Span() {
      if (trace_ != nullptr)
        trace_->add({.name = name_, .step = step_, .start = start_, .end = Clock::now()});
    }

  private:
    Trace *trace_;
    std::string_view name_;
    int64_t step_;
    Clock::time_point start_;
  };

  Trace() { events_.reserve(kMostSpans); }

  /// This role's part of the file. `track` tells it from the other roles.
  std::string encode(const std::string &role, int track) const;

private:
  struct Event {
    std::string_view name;
    int64_t step = 0;
    Clock::time_point start, end;
  };

  void add(const Event &event);

  std::vector<Event> events_;
  int64_t dropped_ = 0;
};

/// Writes every role's part as one new file.
void writeTrace(const std::string &file, llvm::ArrayRef<std::string> parts);

} // namespace shardc::runtime
