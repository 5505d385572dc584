#pragma once

#include "runtime/channel/channel.h"

#include <memory>
#include <string>

namespace shardc::runtime {

class Mailbox;

/// The values are on the wire: add new ones at the end.
enum class FrameKind : uint8_t {
  Hello,   ///< Opens a link. The label says who calls whom, for which job.
  Welcome, ///< Accepts a Hello.
  Refusal, ///< Turns a Hello away. The label says why.
  Message, ///< The label is its edge.
  More,    ///< The next piece of a message that was split.
  Probe,   ///< Asks for a Status.
  Status,  ///< The label names the peer that the sender is waiting for, if any.
  Goodbye,
  Abort, ///< The label says why.
};

inline constexpr FrameKind kLastFrameKind = FrameKind::Abort;
inline constexpr size_t kMaxLabelBytes = 4096;

struct Frame {
  FrameKind kind = FrameKind::Message;
  std::string label;
  Payload payload;

  /// Whoever receives such a frame hangs up, which tells the sender that all before it arrived.
  bool endsLink() const { return kind == FrameKind::Goodbye || kind == FrameKind::Abort; }
};

/// Moves frames to peers, and tells a Mailbox of those that arrive and of the state of each link.
/// It starts linking when it is made, and drops its links when it is destroyed.
class Transport {
public:
  virtual ~Transport() = default;

  /// Never waits. Frames are held until the link is up, and dropped once it is down.
  virtual void post(Peer to, Frame frame) = 0;
  virtual std::string host() const { return "127.0.0.1"; }
  /// The peer's name and, if it has one, its address.
  virtual std::string describe(Peer peer) const { return peer.name(); }
};

/// The one implementation of Channel. `transport` reports to `mailbox`.
std::unique_ptr<Channel> makeChannel(ChannelOptions options, std::shared_ptr<Mailbox> mailbox,
                                     std::unique_ptr<Transport> transport);

} // namespace shardc::runtime
