#include "runtime/executor/thread_pool.h"

#include "ir/support/system_limits.h"

#include <algorithm>
#include <utility>

namespace shardc::runtime {

ThreadPool::ThreadPool(int threads) {
  try {
    for (int part = 1; part < threads; ++part)
      workers_.emplace_back([this, part] { work(part); });
  } catch (const std::exception &problem) {
    stop();
    throw cannotStartThread(fmt::format("{}, after {} of the {} compute threads", problem.what(),
                                        this->threads(), threads));
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  started_.notify_all();
  for (std::thread &worker : workers_)
    worker.join();
}

void ThreadPool::split(int64_t count, int64_t cost, Body body) {
  // Waking a thread takes about as long as touching this many floats.
  constexpr int64_t kLeastCostOfAPart = int64_t{1} << 18;
  const int64_t parts =
      std::min({std::ssize(workers_) + 1, count, count * cost / kLeastCostOfAPart});
  if (parts <= 1) {
    body(0, count);
    return;
  }
  std::unique_lock lock(mutex_);
  body_ = body;
  count_ = count;
  parts_ = parts;
  pending_ = parts - 1;
  ++round_;
  lock.unlock();
  started_.notify_all();
  runPart(0);
  lock.lock();
  finished_.wait(lock, [&] { return pending_ == 0; });
  if (failure_)
    std::rethrow_exception(std::exchange(failure_, nullptr));
}

void ThreadPool::runPart(int64_t part) noexcept {
  try {
    body_(count_ * part / parts_, count_ * (part + 1) / parts_);
  } catch (...) {
    const std::scoped_lock lock(mutex_);
    failure_ = std::current_exception();
  }
}

void ThreadPool::work(int64_t part) {
  std::unique_lock lock(mutex_);
  for (int64_t done = 0;;) {
    started_.wait(lock, [&] { return stopping_ || (round_ != done && part < parts_); });
    if (stopping_)
      return;
    done = round_;
    lock.unlock();
    runPart(part);
    lock.lock();
    if (--pending_ == 0)
      finished_.notify_one();
  }
}

} // namespace shardc::runtime
