#pragma once

#include "runtime/net/peer.h"

#include <atomic>
#include <chrono>
#include <cstdint>
#include <string_view>

namespace shardc::runtime {

/// What a role's threads sleep on. It works from shared memory too, where zeroed bytes are a new
/// one, so another process can wake the very thread that waits for its message.
class Doorbell {
public:
  /// A set of bits. A ring wakes only the sleepers that listen for one of its own.
  using Tones = uint32_t;
  static constexpr Tones kAllTones = ~Tones{0};
  static Tones toneOf(Peer from, std::string_view edge);

  /// Read it before looking for what a ring announces.
  uint32_t rings() const { return rings_; }
  void ring(Tones tones = kAllTones);
  /// Returns at once if it has rung since `seen`, and may return early.
  void sleep(uint32_t seen, Tones tones, std::chrono::steady_clock::time_point deadline);

private:
  std::atomic<uint32_t> rings_ = 0, sleepers_ = 0;
};

} // namespace shardc::runtime
