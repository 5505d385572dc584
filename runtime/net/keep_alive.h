#pragma once

#include "runtime/net/channel.h"

#include <llvm/ADT/ScopeExit.h>

#include <condition_variable>
#include <mutex>
#include <thread>

namespace shardc::runtime {

/// Keeps the other roles from timing out while this one is blocked on a file. A thread of its own
/// tells them of progress, so a process that is dead or stopped still falls silent.
class KeepAlive {
public:
  KeepAlive(Channel &channel, Seconds timeout);

  /// `work` must not wait for another role, since that wait would never time out either.
  template <typename Work> auto during(const Work &work) {
    addWork(1);
    const auto end = llvm::make_scope_exit([&] { addWork(-1); });
    return work();
  }

private:
  void addWork(int change);

  std::mutex mutex_;
  std::condition_variable_any pause_;
  int work_ = 0;
  std::jthread thread_;
};

} // namespace shardc::runtime
