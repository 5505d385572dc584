#include "runtime/net/keep_alive.h"

#include "runtime/net/mailbox.h"

namespace shardc::runtime {

KeepAlive::KeepAlive(Channel &channel, Seconds timeout)
    : thread_([this, &channel, timeout](const std::stop_token &stop) {
        const Seconds period = Mailbox::progressInterval(timeout);
        std::unique_lock lock(mutex_);
        while (!pause_.wait_for(lock, stop, period, [&] { return stop.stop_requested(); }))
          if (work_ > 0)
            channel.noteProgress();
      }) {}

void KeepAlive::addWork(int change) {
  const std::scoped_lock lock(mutex_);
  work_ += change;
}

} // namespace shardc::runtime
