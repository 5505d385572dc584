#pragma once

#include "runtime/net/payload.h"
#include "runtime/net/peer.h"

#include <llvm/ADT/STLFunctionalExtras.h>

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shardc::runtime {

using Seconds = std::chrono::duration<double>;

/// The contents of PEM files.
struct Tls {
  std::string cert, key, ca;
};

struct Security {
  /// A secret that every role of the job knows, or empty.
  std::string token;
  std::optional<Tls> tls;
  /// Whether a role may listen beyond loopback with no token.
  bool admitsAnyone = false;
};

struct ChannelOptions {
  Peer self;
  /// The roles to link to. Links are mutual: each of these lists `self` too.
  std::vector<Peer> peers;
  /// Tells this job from any other; a peer that shows another is turned away.
  std::string jobId;
  /// The longest that any call waits, but for a few seconds spent finding whom to blame.
  Seconds timeout{60};
  /// The longest that `connect` waits. Defaults to `timeout`.
  std::optional<Seconds> startupTimeout;
  /// Counts the job's restarts. Nothing that was sent under another number arrives.
  int64_t generation = 0;
  /// The settings that all roles must agree on, each under the name that an error gives it.
  std::map<std::string, std::string> fingerprint;
  Security security;
  /// Whether messages to a peer on this host go through shared memory, if the peer agrees.
  bool sharesMemory = true;
  /// Whether links move to UCX after their handshake. All roles must agree.
  bool usesUcx = false;
};

/// A small message that goes `WithNext` may wait for the next one to its peer, to share a packet.
/// It leaves at the latest when any thread waits on the channel, or after half a second.
enum class Pace : uint8_t { Now, WithNext };

struct Traffic {
  int64_t messages = 0;
  int64_t bytes = 0; ///< Payload bytes only.
};

struct LinkStatistics {
  Peer peer;
  Traffic sent, received;
  /// Summed over the threads that have waited for this peer's messages.
  Seconds waited{0};
};

struct ChannelStatistics {
  std::vector<LinkStatistics> links;
  /// The time in `supervise`.
  Seconds waitedForCollectives{0};

  Traffic sent() const;
};

struct Arrival {
  Peer from;
  std::string_view edge; ///< Lives as long as the channel.
};

/// A filter on messages. Any thread may call it, but only while the call that received it waits.
using Wanted = llvm::function_ref<bool(Peer from, std::string_view edge)>;

/// Whose messages can end a wait. Waiting for one peer costs less, since no other wakes the thread.
enum class Senders : uint8_t { OnlyAwaited, Any };

/// Carries messages between one process and its peers. A message travels on a named edge, and is
/// matched by peer and edge, in the order sent. Between `connect` and `close`, several threads may
/// use it, each for edges of its own.
///
/// A wait that times out throws Fault::Failure, naming the peer. Once any peer has aborted or
/// vanished, every wait for a message that has not arrived throws Fault::Peer, naming that peer.
/// These errors have no place: the caller knows the step and the op.
class Channel {
public:
  virtual ~Channel() = default;

  /// Waits until every peer is linked.
  virtual void connect() = 0;

  /// A buffer to fill and send, which a peer on this host reads in place. Buffers are reused, so a
  /// warm channel allocates none.
  virtual Payload allocate(size_t bytes) = 0;
  /// Queues the message, of any size, and returns at once.
  virtual void sendAt(Pace pace, Peer to, std::string_view edge, Payload payload) = 0;
  void send(Peer to, std::string_view edge, Payload payload) {
    sendAt(Pace::Now, to, edge, std::move(payload));
  }
  virtual Payload receive(Peer from, std::string_view edge) = 0;
  /// Waits for a message that is wanted, and names the oldest without taking it.
  /// `awaited` is the peer whose message is most due, to be named if none comes.
  virtual Arrival next(Peer awaited, Senders senders, Wanted isWanted) = 0;
  /// Like `next` for any peer, but never waits.
  virtual std::optional<Arrival> oldest(Wanted isWanted) = 0;
  /// Whether `receive` would return at once.
  virtual bool hasArrived(Peer from, std::string_view edge) = 0;

  /// Waits for work that the trainers do together outside the channel, with the deadline and the
  /// errors of `receive`. `isDone` may block for the time that it is given.
  virtual void supervise(std::string_view work, llvm::function_ref<bool(Seconds)> isDone) = 0;
  /// Reports that long work, such as a checkpoint, is advancing, so that no role times out
  /// meanwhile. Cheap enough to call for each chunk of that work.
  virtual void noteProgress() = 0;
  /// The address, with no port, at which peers reach this process.
  virtual std::string host() const = 0;

  /// Delivers what is queued and says goodbye, so that peers do not take the end for a failure.
  /// Throws if a peer that is still linked does not take it in time.
  virtual void close() = 0;
  /// Tells the peers that this process failed, and why. Destroying an open channel aborts it.
  virtual void abort(std::string_view reason) noexcept = 0;

  /// Any thread may call it, at any time.
  virtual ChannelStatistics statistics() const = 0;
  Traffic sent() const { return statistics().sent(); }
};

} // namespace shardc::runtime
