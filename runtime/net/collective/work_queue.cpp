#include "runtime/net/collective/work_queue.h"

#include <pthread.h>
#include <sched.h>

#include <csignal>

namespace shardc::runtime {

WorkQueue::WorkQueue() : thread_([this] { work(); }) {}

int64_t WorkQueue::add(std::function<void()> task) {
  std::unique_lock lock(mutex_);
  tasks_.push_back(std::move(task));
  const int64_t number = addedCount_++;
  lock.unlock();
  added_.notify_one();
  return number;
}

bool WorkQueue::await(int64_t number, Seconds limit) {
  std::unique_lock lock(mutex_);
  finished_.wait_for(lock, limit, [&] { return finishedCount_ > number || error_; });
  if (finishedCount_ <= number && error_)
    std::rethrow_exception(error_);
  return finishedCount_ > number;
}

void WorkQueue::fail(std::exception_ptr error) {
  const std::scoped_lock lock(mutex_);
  error_ = std::move(error);
  finished_.notify_one();
}

void WorkQueue::stop() {
  {
    const std::scoped_lock lock(mutex_);
    isStopped_ = true;
  }
  added_.notify_one();
  if (thread_.joinable())
    thread_.join();
}

void WorkQueue::work() {
  // A write to a peer that has died must be an error, and not the end of this process.
  sigset_t brokenPipe;
  sigemptyset(&brokenPipe);
  sigaddset(&brokenPipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &brokenPipe, nullptr);
  // Gloo's thread, which inherits this, spins while another holds a link's lock. Were it to preempt
  // that one on waking, it would spin for a whole time slice whenever cores are scarce.
  const sched_param noPriority{};
  pthread_setschedparam(pthread_self(), SCHED_BATCH, &noPriority);

  for (std::exception_ptr error; !error; finished_.notify_one()) {
    std::unique_lock lock(mutex_);
    added_.wait(lock, [&] { return isStopped_ || !tasks_.empty(); });
    if (isStopped_)
      return;
    const std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    try {
      task();
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
    error_ = error;
    finishedCount_ += error ? 0 : 1;
  }
}

} // namespace shardc::runtime
