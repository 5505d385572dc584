#pragma once

#include "ir/support/error.h"
#include "runtime/net/doorbell.h"
#include "runtime/net/transport.h"

#include <llvm/ADT/STLFunctionalExtras.h>
#include <llvm/ADT/StringSet.h>

#include <list>
#include <map>
#include <memory_resource>
#include <mutex>
#include <optional>

namespace shardc::runtime {

class SharedMemoryLink;
struct Stall;

/// The messages that have arrived from each peer, and the state of each link. A transport fills it
/// from any thread. The channel's users wait on it, and collect messages from shared memory
/// themselves.
class Mailbox {
public:
  /// Sends the peer a frame with no label. Waits use it to probe peers and to relay progress.
  using Signal = llvm::function_ref<void(Peer, FrameKind)>;

  /// How often a role looks for progress, and tells of it.
  static Seconds progressInterval(Seconds timeout);

  explicit Mailbox(const std::vector<Peer> &peers,
                   std::shared_ptr<Doorbell> doorbell = std::make_shared<Doorbell>());

  bool knows(Peer peer) const { return links_.contains(peer); }

  /// Must be called before any of the peer's messages is delivered. `sharedLink` may be null.
  void listenTo(Peer peer, std::shared_ptr<SharedMemoryLink> sharedLink);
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
  std::vector<Peer> awaitLinksUp(Seconds timeout, Seconds interval, Signal signal);
  std::vector<Peer> awaitLinksDown(Seconds timeout);

  Payload take(Peer from, std::string_view edge, Seconds timeout, Signal signal);
  Arrival peek(Peer awaited, Wanted isWanted, Seconds timeout, Signal signal);
  void supervise(std::string_view work, llvm::function_ref<bool(Seconds)> isDone, Seconds timeout,
                 Signal signal);
  bool has(Peer from, std::string_view edge);

  /// The first thing that went wrong with any link.
  std::optional<Error> firstFailure() const;

private:
  using Lock = std::unique_lock<std::mutex>;

  struct QueuedMessage {
    std::string_view edge; ///< Points into `edges_`.
    Payload message;
    int64_t number = 0; ///< In order of arrival, over all links.
  };
  using Inbox = std::pmr::list<QueuedMessage>;

  struct Waiter {
    Peer awaited;
    Wanted isWanted;
    Doorbell::WakeMask mask = Doorbell::kWakeAll; ///< Covers every message that the waiter wants.
  };

  enum class State : uint8_t { Pending, Up, SaidGoodbye, Failed };

  struct Link {
    State state = State::Pending;
    Inbox inbox;
    std::shared_ptr<SharedMemoryLink> sharedLink;
    uint64_t deliveredMessages = 0;    ///< Not counting those from shared memory.
    std::optional<std::string> status; ///< The peer's answer to the last probe.
    bool wasUp = false, fellSilent = false;

    bool isOver() const { return state == State::SaidGoodbye || state == State::Failed; }
  };

  void fail(Link &link, Error error);
  /// Both return whether a waiter wants what they added to the inbox.
  bool enqueue(Peer from, Link &link, std::string_view edge, Payload message);
  bool collect(Peer from, Link &link);
  /// Collects from every shared-memory link, and returns the number of rings that this accounts
  /// for.
  uint32_t collectAll();
  bool sleepUntil(Lock &lock, Seconds limit, llvm::function_ref<bool()> isDone,
                  Doorbell::WakeMask mask = Doorbell::kWakeAll);
  std::vector<Peer> peersWhere(llvm::function_ref<bool(const Link &)> holds) const;
  bool waitFor(Lock &lock, Seconds limit, llvm::function_ref<bool()> isDone);
  /// Repeats `waitSlice` until it returns true, or `timeout` passes with no progress in the job.
  bool waitWithDeadline(Lock &lock, Seconds timeout, Signal signal,
                        llvm::function_ref<bool(Seconds)> waitSlice);
  static void signalAll(Lock &lock, const std::vector<Peer> &peers, FrameKind kind, Signal signal);
  Inbox::iterator findMessage(Peer from, std::string_view edge);
  std::optional<Arrival> findOldest(Wanted isWanted) const;
  /// Returns once `isThere`. `edge` is only for the error, and empty if several would do.
  void await(Lock &lock, const Waiter &waiter, std::string_view edge,
             llvm::function_ref<bool()> isThere, Seconds timeout, Signal signal);
  void probePeers(Lock &lock, Stall &stall, Signal signal, llvm::function_ref<bool()> isSettled);

  mutable std::mutex mutex_;
  std::shared_ptr<Doorbell> doorbell_;
  uint32_t collectedRings_ = 0;
  /// The pool and the interned edge names keep a warm mailbox from allocating.
  std::pmr::unsynchronized_pool_resource messagePool_;
  llvm::StringSet<> edges_;
  std::map<Peer, Link> links_; ///< The keys never change.
  std::optional<Error> failure_;
  std::vector<const Waiter *> waiters_;
  bool isSupervising_ = false;
  int64_t arrivals_ = 0, progress_ = 0;
  bool hasNews_ = false;
};

} // namespace shardc::runtime
