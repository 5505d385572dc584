#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

#include <atomic>
#include <cstdint>
#include <exception>
#include <thread>
#include <vector>

namespace shardc::runtime {

/// Splits loops over a fixed number of threads. An idle thread polls for a moment, since the next
/// loop of a step follows at once, and then sleeps, since roles share cores.
class ThreadPool {
public:
  using Body = llvm::function_ref<void(int64_t begin, int64_t end)>;

  /// The caller is one of `threads`.
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool &) = delete;
  ThreadPool &operator=(const ThreadPool &) = delete;
  ~ThreadPool();

  int threads() const { return static_cast<int>(failures_.size()); }

  /// Covers [0, count) in at most one part for each thread, where an item costs about as much as
  /// touching `cost` floats. Whichever thread is free takes the next part. If several parts throw,
  /// the first part's error is passed on.
  void split(int64_t count, int64_t cost, Body body);
  /// How many parts work of this cost is worth, from one to the number of threads.
  int64_t partsFor(int64_t cost) const;
  /// Like `split`, for work that is already cut into `partsFor` parts.
  void forEachPart(int64_t parts, llvm::function_ref<void(int64_t part)> body);

private:
  static constexpr int kStopping = -1;

  void stop();
  void work();
  void runUnclaimedParts() noexcept;

  /// The current loop. It changes only while no part is unfinished.
  Body body_;
  int64_t count_ = 0, parts_ = 0;
  std::vector<std::exception_ptr> failures_;

  std::atomic<int> unclaimed_ = 0, unfinished_ = 0;
  std::vector<std::thread> workers_;
};

} // namespace shardc::runtime
