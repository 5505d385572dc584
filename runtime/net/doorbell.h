#pragma once

#include "runtime/net/peer.h"

#include <atomic>
#include <chrono>
#include <cstdint>
#include <string_view>

namespace shardc::runtime {

/// A futex that a role's threads sleep on. It can lie in shared memory, where zeroed bytes are a
/// valid Doorbell, so another process can wake just the thread that waits for its message.
class Doorbell {
public:
  /// A ring wakes only the sleepers whose mask shares a bit with its own.
  using WakeMask = uint32_t;
  static constexpr WakeMask kWakeAll = ~WakeMask{0};
  static WakeMask maskOf(Peer from, std::string_view edge);

  /// While it lives, a thread waits for sockets in place of the futex. Create it before the last
  /// look at `rings`.
  class Absence {
  public:
    explicit Absence(Doorbell &doorbell) : doorbell_(doorbell) { ++doorbell_.absent_; }
    Absence(const Absence &) = delete;
    Absence &operator=(const Absence &) = delete;
    ~Absence() { --doorbell_.absent_; }

  private:
    Doorbell &doorbell_;
  };

  /// Read this count before checking for messages, and pass it to `sleep`.
  uint32_t rings() const { return rings_; }
  void ring(WakeMask mask = kWakeAll);
  /// After a ring: whether a waiter has missed it, and must be woken through a socket.
  bool isAnyAbsent() const { return absent_ > 0; }
  /// Returns at once if the bell has rung since `seen`. May wake spuriously.
  void sleep(uint32_t seen, WakeMask mask, std::chrono::steady_clock::time_point deadline);

private:
  std::atomic<uint32_t> rings_ = 0, sleepers_ = 0, absent_ = 0;
};

} // namespace shardc::runtime
