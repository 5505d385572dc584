#pragma once

#include "runtime/net/channel.h"
#include "runtime/net/doorbell.h"

#include <memory>
#include <string>

namespace shardc::runtime {

class Mailbox;

/// The values are on the wire: add new ones at the end.
enum class FrameKind : uint8_t {
  Hello,   ///< Opens a link. The label says who calls whom, for which job.
  Welcome, ///< Accepts a Proof. The label is the callee's own.
  Refusal, ///< Turns a caller away. The label says why.
  Message, ///< The label is its edge.
  More,    ///< The next chunk of a message that was split.
  Probe,   ///< Asks for a Status.
  Status,  ///< The label names the peer that the sender is waiting for, if any.
  Goodbye,
  Abort,     ///< The label says why.
  Challenge, ///< Answers a Hello with a random number.
  Proof,     ///< Proves that the caller knows the token, and carries its fingerprint.
  NotYet,    ///< Tells a caller to call again. The label says why.
  TooLate,   ///< A Refusal of a caller from an earlier generation.
  Heartbeat,
  Progress,        ///< The sender's long work is advancing.
  RelayedProgress, ///< The long work of one of the sender's peers is advancing.
  Offer,           ///< Follows the handshake. The label locates the sender's shared memory, if any.
  OfferReply,      ///< Answers an Offer. The label is empty unless the sender has mapped it.
  UcxAddress,      ///< Follows the handshake, with UCX. All later frames go to that address.
};

inline constexpr FrameKind kLastFrameKind = FrameKind::UcxAddress;
inline constexpr size_t kMaxLabelBytes = 4096;
inline constexpr size_t kMaxProofBytes = size_t{1} << 20;
inline constexpr size_t kMaxMessageBytes = size_t{64} << 30;

struct Frame {
  FrameKind kind = FrameKind::Message;
  std::string label;
  Payload payload;

  /// Whoever receives such a frame hangs up, which tells the sender that all before it arrived.
  bool endsLink() const { return kind == FrameKind::Goodbye || kind == FrameKind::Abort; }
};

/// What a transport may hand its frames to, in place of a Mailbox. One thread calls it at a time.
class FrameReceiver {
public:
  virtual ~FrameReceiver() = default;

  /// The first frame to send on a new link.
  virtual Frame greet(Peer peer) = 0;
  /// Returns the reply, if the frame calls for one.
  virtual std::optional<Frame> deliver(Peer from, Frame frame) = 0;
};

struct Sleep {
  /// The only peer whose message would end the wait, if there is one.
  std::optional<Peer> from;
  Doorbell::WakeMask mask = Doorbell::kWakeAll;
  /// The doorbell's count before the sleeper last looked.
  uint32_t rings = 0;
  std::chrono::steady_clock::time_point deadline;
};

/// Moves frames to peers, and tells a Mailbox of those that arrive and of the state of each link. A
/// transport starts linking when it is constructed, and drops its links when it is destroyed.
class Transport {
public:
  virtual ~Transport() = default;

  /// `send` and `post` never wait. A frame is held until the link is up, and dropped once it is
  /// down.
  virtual void send(Peer to, std::string_view edge, Payload message, Pace pace) = 0;
  /// Sends a frame that is not a message.
  virtual void post(Peer to, Frame frame) = 0;
  /// Sends what was deferred, and delivers what waits to be collected from one peer or from all.
  virtual void catchUp(std::optional<Peer>) {}
  /// Returns once the doorbell has rung, or sooner.
  virtual void sleep(Doorbell &doorbell, const Sleep &sleep) {
    doorbell.sleep(sleep.rings, sleep.mask, sleep.deadline);
  }
  /// A buffer that this transport can send more cheaply than any other, if it has one.
  virtual std::optional<Payload> allocate(size_t) { return std::nullopt; }
  virtual std::string host() const { return "127.0.0.1"; }
  /// The peer's name and, if it has one, its address.
  virtual std::string describe(Peer peer) const { return peer.name(); }
  /// What last kept the peer's link from coming up, if anything is known.
  virtual std::string lastObstacle(Peer) const { return ""; }
};

/// The one implementation of Channel. `transport` reports to `mailbox`.
std::unique_ptr<Channel> makeChannel(ChannelOptions options, std::shared_ptr<Mailbox> mailbox,
                                     std::unique_ptr<Transport> transport);

} // namespace shardc::runtime
