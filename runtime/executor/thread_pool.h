#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace shardc::runtime {

/// Splits loops over a fixed number of threads. Idle threads sleep, since roles share cores.
class ThreadPool {
public:
  using Body = llvm::function_ref<void(int64_t begin, int64_t end)>;

  /// The caller is one of `threads`.
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool &) = delete;
  ThreadPool &operator=(const ThreadPool &) = delete;
  ~ThreadPool();

  int threads() const { return static_cast<int>(workers_.size()) + 1; }

  /// Covers [0, count), where an item costs about as much as touching `cost` floats. The split
  /// depends only on these and the thread count, so a rerun rounds the same way.
  void split(int64_t count, int64_t cost, Body body);

private:
  void stop();
  void work(int64_t part);
  void runPart(int64_t part) noexcept;

  std::mutex mutex_;
  std::condition_variable started_, finished_;
  Body body_;
  int64_t count_ = 0, parts_ = 0, pending_ = 0, round_ = 0;
  bool stopping_ = false;
  std::exception_ptr failure_;
  std::vector<std::thread> workers_;
};

} // namespace shardc::runtime
