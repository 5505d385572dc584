#pragma once

#include "ir/support/error.h"
#include "runtime/net/doorbell.h"
#include "runtime/net/peer_map.h"
#include "runtime/net/transport.h"

#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/ADT/StringSet.h>

#include <list>
#include <memory_resource>
#include <mutex>
#include <optional>

namespace shardc::runtime {

struct Stall;

/// The messages that have arrived from each peer, and the state of each link. A transport fills it
/// from any thread. The channel's users wait on it, and lend their threads to the transport
/// meanwhile.
class Mailbox {
public:
  /// How often a role looks for progress, and tells of it.
  static Seconds progressInterval(Seconds timeout);

  explicit Mailbox(const std::vector<Peer> &peers,
                   std::shared_ptr<Doorbell> doorbell = std::make_shared<Doorbell>());

  bool knows(Peer peer) const { return links_.contains(peer); }

  void linkUp(Peer peer);
  void deliver(Peer from, std::string_view edge, Payload message);
  /// Returns the reply, if the frame calls for one.
  std::optional<Frame> deliver(Peer from, Frame frame);
  /// Makes every later wait throw, unless the peer has already sent Goodbye or Abort.
  void linkDown(Peer peer);
  /// Like `linkDown`, with an error that says more than that the peer vanished.
  void linkFailed(Peer peer, Error error);
  /// Like `linkFailed`, for a peer that may have missed messages, so that closing fails too.
  void linkSilent(Peer peer, Error error);
  /// Restarts every wait's deadline. If `isNews`, waits relay the progress to the peers.
  void noteProgress(bool isNews);

  /// Both return the peers that were still pending at the timeout. `awaitLinksUp` reports progress
  /// to the linked peers at each `interval`, so that only the start-up deadline applies.
  std::vector<Peer> awaitLinksUp(Seconds timeout, Seconds interval, Transport &transport);
  std::vector<Peer> awaitLinksDown(Seconds timeout, Transport &transport);

  Payload take(Peer from, std::string_view edge, Seconds timeout, Transport &transport);
  Arrival peek(Peer awaited, Senders senders, Wanted isWanted, Seconds timeout,
               Transport &transport);
  void supervise(std::string_view work, llvm::function_ref<bool(Seconds)> isDone, Seconds timeout,
                 Transport &transport);
  std::optional<Arrival> oldest(Wanted isWanted) const;
  bool has(Peer from, std::string_view edge);

  /// It lacks what was sent.
  ChannelStatistics statistics() const;
  /// The first thing that went wrong with any link.
  std::optional<Error> firstFailure() const;

private:
  using Lock = std::unique_lock<std::mutex>;

  struct QueuedMessage {
    Peer from;
    std::string_view edge; ///< Points into `edges_`.
    Payload message;
  };
  using Arrivals = std::pmr::list<QueuedMessage>;
  using Inbox = std::pmr::list<Arrivals::iterator>;

  struct Waiter {
    Peer awaited;
    Wanted isWanted;
    /// Covers every message that the waiter wants.
    Sleep sleep;
    /// Whether such a message may have come since the waiter last looked.
    bool shouldLook = true;
  };

  enum class State : uint8_t { Pending, Up, SaidGoodbye, Failed };

  struct Link {
    explicit Link(std::pmr::memory_resource *pool) : inbox(pool) {}

    State state = State::Pending;
    Inbox inbox;
    std::optional<std::string> status; ///< The peer's answer to the last probe.
    bool wasUp = false, fellSilent = false;
    Traffic received;
    Seconds waited{0};

    bool isOver() const { return state == State::SaidGoodbye || state == State::Failed; }
  };

  void fail(Link &link, Error error);
  /// Adds the time asleep to `slept`, unless that is null.
  bool sleepUntil(Lock &lock, Seconds limit, Transport &transport,
                  llvm::function_ref<bool()> isDone, Sleep sleep = {}, Seconds *slept = nullptr);
  std::vector<Peer> peersWhere(llvm::function_ref<bool(const Link &)> holds) const;
  bool waitFor(Lock &lock, Seconds limit, Transport &transport, llvm::function_ref<bool()> isDone);
  /// Repeats `waitSlice` until it returns true, or `timeout` passes with no progress in the job.
  bool waitWithDeadline(Lock &lock, Seconds timeout, Transport &transport,
                        llvm::function_ref<bool(Seconds)> waitSlice);
  static void signalAll(Lock &lock, const std::vector<Peer> &peers, FrameKind kind,
                        Transport &transport);
  Inbox::iterator findMessage(Peer from, std::string_view edge);
  std::optional<Arrival> findOldest(Wanted isWanted) const;
  /// Returns once `isThere`, which is asked only when a wanted message may have come. `edge` is
  /// only for the error, and empty if several would do.
  void await(Lock &lock, Waiter waiter, std::string_view edge, llvm::function_ref<bool()> isThere,
             Seconds timeout, Transport &transport);
  void probePeers(Lock &lock, Stall &stall, Transport &transport,
                  llvm::function_ref<bool()> isSettled);

  mutable std::mutex mutex_;
  std::shared_ptr<Doorbell> doorbell_;
  /// The pool and the interned edge names keep a warm mailbox from allocating.
  std::pmr::unsynchronized_pool_resource messagePool_;
  llvm::StringSet<> edges_;
  Arrivals arrivals_{&messagePool_}; ///< From all links, the oldest first.
  PeerMap<Link> links_;
  std::optional<Error> failure_;
  std::vector<Waiter *> waiters_;
  bool isSupervising_ = false;
  Seconds supervised_{0};
  int64_t progress_ = 0;
  bool hasNews_ = false;
};

} // namespace shardc::runtime
