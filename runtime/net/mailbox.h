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

class Shortcut;
struct Stall;

/// What has arrived from each peer and how each link stands. A transport fills it from any thread;
/// the channel's users wait on it, and fetch what has come by a shortcut themselves.
class Mailbox {
public:
  /// Sends the peer a frame with no label. A wait probes and relays progress with it.
  using Signal = llvm::function_ref<void(Peer, FrameKind)>;

  /// How often a role looks for progress, and tells of it.
  static Seconds progressInterval(Seconds timeout);

  explicit Mailbox(const std::vector<Peer> &peers,
                   std::shared_ptr<Doorbell> doorbell = std::make_shared<Doorbell>());

  bool knows(Peer peer) const { return links_.contains(peer); }

  /// Call it before any of the peer's messages is delivered. `shortcut` may be null.
  void listenTo(Peer peer, std::shared_ptr<Shortcut> shortcut);
  void linkUp(Peer peer);
  void deliver(Peer from, std::string_view edge, Payload message);
  /// Returns the reply, if the frame calls for one.
  std::optional<Frame> deliver(Peer from, Frame frame);
  /// Unless the peer has said its last word, every wait from now on throws.
  void linkDown(Peer peer);
  /// The same, with an error that says more than that the peer vanished.
  void linkFailed(Peer peer, Error error);
  /// The same for a peer that may have missed what was sent to it, so that closing fails too.
  void linkSilent(Peer peer, Error error);
  /// Starts every wait's deadline again. If `isNews`, waits pass the word on to the peers.
  void noteProgress(bool isNews);

  /// Both return the peers that they were still waiting for when time ran out. The first tells
  /// linked peers of progress at each `interval`, so that only the start-up deadline applies.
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

  struct Letter {
    std::string_view edge; ///< In `edges_`.
    Payload message;
    int64_t number = 0; ///< In order of arrival, over all links.
  };
  using Inbox = std::pmr::list<Letter>;

  struct Waiter {
    Peer awaited;
    Wanted isWanted;
    Doorbell::Tones tones = Doorbell::kAllTones; ///< Those of all that it wants.
  };

  enum class State : uint8_t { Pending, Up, SaidGoodbye, Failed };

  struct Link {
    State state = State::Pending;
    Inbox inbox;
    std::shared_ptr<Shortcut> shortcut;
    uint64_t deliveredMessages = 0;    ///< Those that did not come by the shortcut.
    std::optional<std::string> status; ///< Its answer to the last probe.
    bool wasUp = false, fellSilent = false;

    bool isOver() const { return state == State::SaidGoodbye || state == State::Failed; }
  };

  void fail(Link &link, Error error);
  /// Both return whether a waiter wants what they added to the inbox.
  bool file(Peer from, Link &link, std::string_view edge, Payload message);
  bool collect(Peer from, Link &link);
  /// Collects from every shortcut, and gives the number of rings that this accounts for.
  uint32_t collectAll();
  bool sleepUntil(Lock &lock, Seconds limit, llvm::function_ref<bool()> isDone,
                  Doorbell::Tones tones = Doorbell::kAllTones);
  std::vector<Peer> peersWhere(llvm::function_ref<bool(const Link &)> holds) const;
  bool waitFor(Lock &lock, Seconds limit, llvm::function_ref<bool()> isDone);
  /// Repeats `waitSlice` until it returns true, or `timeout` passes with no progress in the job.
  bool outlast(Lock &lock, Seconds timeout, Signal signal,
               llvm::function_ref<bool(Seconds)> waitSlice);
  static void signalAll(Lock &lock, const std::vector<Peer> &peers, FrameKind kind, Signal signal);
  Inbox::iterator findLetter(Peer from, std::string_view edge);
  std::optional<Arrival> findOldest(Wanted isWanted) const;
  /// Returns once `isThere`. `edge` is only for the error, and empty if several would do.
  void await(Lock &lock, const Waiter &waiter, std::string_view edge,
             llvm::function_ref<bool()> isThere, Seconds timeout, Signal signal);
  void probePeers(Lock &lock, Stall &stall, Signal signal, llvm::function_ref<bool()> isSettled);

  mutable std::mutex mutex_;
  std::shared_ptr<Doorbell> doorbell_;
  uint32_t collectedRings_ = 0;
  /// These two keep a warm mailbox from allocating.
  std::pmr::unsynchronized_pool_resource letters_;
  llvm::StringSet<> edges_;
  std::map<Peer, Link> links_; ///< The keys never change.
  std::optional<Error> failure_;
  std::vector<const Waiter *> waiters_;
  bool isSupervising_ = false;
  int64_t arrivals_ = 0, progress_ = 0;
  bool hasNews_ = false;
};

} // namespace shardc::runtime
