#include "runtime/executor/thread_pool.h"

#include "ir/support/system_limits.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace shardc::runtime {

/// Handing a part over takes about as long as touching this many floats.
constexpr int64_t kLeastCostOfAPart = int64_t{1} << 15;

/// Returns the counter's value once it is no longer `old`.
static int awaitChange(const std::atomic<int> &counter, int old) {
  using Clock = std::chrono::steady_clock;
  // The polls take about 200 microseconds. They are counted, because a server's thread gives way to
  // a trainer for longer than that, and is needed as soon as the trainer is done.
  constexpr int kMostPolls = 400;
  const auto end = Clock::now() + std::chrono::milliseconds(2);
  for (int polls = 0; counter == old && polls < kMostPolls && Clock::now() < end; ++polls)
    std::this_thread::yield();
  counter.wait(old);
  return counter;
}

ThreadPool::ThreadPool(int threads) : failures_(std::max(threads, 1)) {
  try {
    for (int worker = 1; worker < threads; ++worker)
      workers_.emplace_back([this] { work(); });
  } catch (const std::exception &problem) {
    stop();
    throw cannotStartThread(fmt::format("{}, after {} of the {} compute threads", problem.what(),
                                        workers_.size() + 1, threads));
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  unclaimed_ = kStopping;
  unclaimed_.notify_all();
  for (std::thread &worker : workers_)
    worker.join();
}

int64_t ThreadPool::partsFor(int64_t cost) const {
  return std::clamp<int64_t>(cost / kLeastCostOfAPart, 1, threads());
}

void ThreadPool::forEachPart(int64_t parts, llvm::function_ref<void(int64_t part)> body) {
  split(parts, kLeastCostOfAPart, [&](int64_t begin, int64_t end) {
    for (int64_t part = begin; part < end; ++part)
      body(part);
  });
}

void ThreadPool::split(int64_t count, int64_t cost, Body body) {
  const int64_t parts = std::min(count, partsFor(count * cost));
  if (parts <= 1) {
    body(0, count);
    return;
  }
  body_ = body;
  count_ = count;
  parts_ = parts;
  unfinished_ = static_cast<int>(parts);
  unclaimed_ = static_cast<int>(parts);
  unclaimed_.notify_all();
  runUnclaimedParts();
  for (int left = unfinished_; left > 0;)
    left = awaitChange(unfinished_, left);
  if (const auto failed = std::ranges::find_if(
          failures_, [](const std::exception_ptr &failure) { return failure != nullptr; });
      failed != failures_.end()) {
    const std::exception_ptr first = std::exchange(*failed, nullptr);
    std::ranges::fill(failures_, nullptr);
    std::rethrow_exception(first);
  }
}

void ThreadPool::runUnclaimedParts() noexcept {
  for (int left = unclaimed_; left > 0;) {
    if (!unclaimed_.compare_exchange_weak(left, left - 1))
      continue;
    const int64_t part = parts_ - left;
    try {
      body_(count_ * part / parts_, count_ * (part + 1) / parts_);
    } catch (...) {
      failures_[part] = std::current_exception();
    }
    if (--unfinished_ == 0)
      unfinished_.notify_one();
    left = unclaimed_;
  }
}

void ThreadPool::work() {
  while (awaitChange(unclaimed_, 0) != kStopping)
    runUnclaimedParts();
}

} // namespace shardc::runtime
