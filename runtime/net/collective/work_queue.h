#pragma once

#include "runtime/net/channel.h"

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

namespace shardc::runtime {

/// Runs tasks in order on a thread of its own. Once a task throws, no later one runs.
class WorkQueue {
public:
  WorkQueue();
  ~WorkQueue() { stop(); }

  /// Returns the task's number, for `await`.
  int64_t add(std::function<void()> task);
  /// Whether the task finished in time. Rethrows the exception of that task or of an earlier one.
  bool await(int64_t number, Seconds limit);
  /// Lets `await` see the error that the running task will end with.
  void fail(std::exception_ptr error);
  /// Waits for the running task, and drops the others.
  void stop();

private:
  void work();

  std::mutex mutex_;
  std::condition_variable added_, finished_;
  std::deque<std::function<void()>> tasks_;
  int64_t addedCount_ = 0, finishedCount_ = 0;
  std::exception_ptr error_;
  bool isStopped_ = false;
  std::thread thread_;
};

} // namespace shardc::runtime
