#pragma once

#include "runtime/net/transport.h"
#include "tests/support/testing.h"

#include <array>

namespace shardc::runtime {

inline constexpr Peer kServer = Peer::server(0), kTrainer = Peer::trainer(0),
                      kOther = Peer::trainer(1);

/// For waits that should end of themselves, and for those that are meant to run out.
inline constexpr Seconds kLong{120}, kShort{0.1};

inline void sendText(Channel &channel, Peer to, std::string_view edge, std::string_view text) {
  Payload payload = channel.allocate(text.size());
  text.copy(reinterpret_cast<char *>(payload.data()), text.size());
  channel.send(to, edge, std::move(payload));
}

inline std::string receiveText(Channel &channel, Peer from, std::string_view edge) {
  return std::string(channel.receive(from, edge).text());
}

/// A frame as docs/reference/processes.md lays it out, with no payload whatever its header says.
inline std::string rawFrame(FrameKind kind, const std::string &label, uint64_t payloadBytes = 0) {
  const std::array header{static_cast<uint64_t>(kind) | label.size() << 32, payloadBytes};
  return std::string(reinterpret_cast<const char *>(header.data()), sizeof header) + label;
}

/// Connects a channel whose timeout may be too short for a busy machine.
inline void connectPatiently(Channel &channel) {
  for (int attempt = 1;; ++attempt) {
    try {
      channel.connect();
      return;
    } catch (const Error &) {
      if (attempt * kShort > kLong)
        throw;
    }
  }
}

} // namespace shardc::runtime
