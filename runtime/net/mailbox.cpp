#include "runtime/net/mailbox.h"

#include "runtime/net/blame.h"
#include "runtime/net/shared_memory.h"
#include "runtime/net/wait_check.h"

#include <llvm/ADT/ScopeExit.h>

#include <algorithm>
#include <utility>

namespace shardc::runtime {

constexpr Seconds kProbeTime{1};
/// Longer than a probe, so that a peer that timed out with us can finish its own probe and abort.
constexpr Seconds kAbortGrace{2};

static Error echo(Peer peer, std::string_view what) {
  return Error(Fault::Peer, "", fmt::format("{} {}", peer.name(), what))
      .fix(fmt::format("find out what went wrong on {}, then run the job again", peer.name()));
}

Seconds Mailbox::progressInterval(Seconds timeout) {
  return std::clamp(timeout / 8, Seconds(0.001), Seconds(0.5));
}

Mailbox::Mailbox(const std::vector<Peer> &peers, std::shared_ptr<Doorbell> doorbell)
    : doorbell_(std::move(doorbell)) {
  for (const Peer peer : peers)
    links_.try_emplace(peer, Link{.inbox = Inbox(&messagePool_)});
}

void Mailbox::listenTo(Peer peer, std::shared_ptr<SharedMemoryLink> sharedLink) {
  const Lock lock(mutex_);
  links_.at(peer).sharedLink = std::move(sharedLink);
}

void Mailbox::linkUp(Peer peer) {
  const Lock lock(mutex_);
  Link &link = links_.at(peer);
  link.state = State::Up;
  link.wasUp = true;
  doorbell_->ring();
}

void Mailbox::deliver(Peer from, std::string_view edge, Payload message) {
  Lock lock(mutex_);
  Link &link = links_.at(from);
  // The shared-memory link may hold both earlier and later messages.
  bool isWanted = collect(from, link);
  isWanted |= enqueue(from, link, edge, std::move(message));
  ++link.deliveredMessages;
  isWanted |= collect(from, link);
  lock.unlock();
  if (isWanted)
    doorbell_->ring();
}

std::optional<Frame> Mailbox::deliver(Peer from, Frame frame) {
  if (frame.kind == FrameKind::Message) {
    deliver(from, frame.label, std::move(frame.payload));
    return std::nullopt;
  }
  Lock lock(mutex_);
  Link &link = links_.at(from);
  switch (frame.kind) {
  case FrameKind::Probe:
    if (isSupervising_)
      return Frame{.kind = FrameKind::Status, .label = "the other trainers"};
    return Frame{.kind = FrameKind::Status,
                 .label = waiters_.empty() ? "" : waiters_.front()->awaited.name()};
  case FrameKind::Status:
    link.status = std::move(frame.label);
    break;
  case FrameKind::Goodbye:
    link.state = State::SaidGoodbye;
    break;
  case FrameKind::Abort:
    fail(link, echo(from, "failed: " + frame.label));
    break;
  case FrameKind::Heartbeat:
    return std::nullopt;
  case FrameKind::Progress:
  case FrameKind::RelayedProgress:
    // No two roles are more than two links apart, and relaying any further could loop for ever.
    hasNews_ = hasNews_ || frame.kind == FrameKind::Progress;
    ++progress_;
    return std::nullopt;
  default:
    throw failure("", "a handshake came on a link that was already open");
  }
  lock.unlock();
  doorbell_->ring();
  return std::nullopt;
}

bool Mailbox::enqueue(Peer from, Link &link, std::string_view edge, Payload message) {
  link.inbox.push_back({.edge = edges_.insert(edge).first->getKey(),
                        .message = std::move(message),
                        .number = arrivals_++});
  return std::ranges::any_of(waiters_,
                             [&](const Waiter *waiter) { return waiter->isWanted(from, edge); });
}

bool Mailbox::collect(Peer from, Link &link) {
  if (!link.sharedLink)
    return false;
  bool isWanted = false;
  try {
    link.sharedLink->takeAll(link.deliveredMessages, [&](std::string_view edge, Payload message) {
      isWanted |= enqueue(from, link, edge, std::move(message));
    });
  } catch (const Error &error) {
    link.sharedLink.reset();
    fail(link, failure("", "{} sent what cannot be taken: {}", from.name(), error.cause())
                   .fix(error.advice()));
    doorbell_->ring();
  }
  return isWanted;
}

// The senders have already woken the threads that want these messages.
uint32_t Mailbox::collectAll() {
  const uint32_t rings = doorbell_->rings();
  if (std::exchange(collectedRings_, rings) != rings)
    for (auto &[peer, link] : links_)
      collect(peer, link);
  return rings;
}

void Mailbox::linkDown(Peer peer) {
  linkFailed(peer, echo(peer, "vanished: its connection closed with no goodbye"));
}

void Mailbox::linkFailed(Peer peer, Error error) {
  const Lock lock(mutex_);
  fail(links_.at(peer), std::move(error));
  doorbell_->ring();
}

void Mailbox::linkSilent(Peer peer, Error error) {
  const Lock lock(mutex_);
  Link &link = links_.at(peer);
  link.fellSilent = !link.isOver();
  fail(link, std::move(error));
  doorbell_->ring();
}

void Mailbox::noteProgress(bool isNews) {
  const Lock lock(mutex_);
  hasNews_ = hasNews_ || isNews;
  ++progress_;
}

void Mailbox::fail(Link &link, Error error) {
  if (link.isOver())
    return;
  link.state = State::Failed;
  if (!failure_)
    failure_ = std::move(error);
}

std::optional<Error> Mailbox::firstFailure() const {
  const Lock lock(mutex_);
  return failure_;
}

std::vector<Peer> Mailbox::peersWhere(llvm::function_ref<bool(const Link &)> holds) const {
  std::vector<Peer> peers;
  for (const auto &[peer, link] : links_)
    if (holds(link))
      peers.push_back(peer);
  return peers;
}

bool Mailbox::sleepUntil(Lock &lock, Seconds limit, llvm::function_ref<bool()> isDone,
                         Doorbell::WakeMask mask) {
  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + std::chrono::ceil<Clock::duration>(limit);
  while (true) {
    const uint32_t rings = collectAll();
    if (isDone())
      return true;
    if (Clock::now() >= deadline)
      return false;
    lock.unlock();
    doorbell_->sleep(rings, mask, deadline);
    lock.lock();
  }
}

// Counts time slices instead of reading the clock, so that a job that is suspended as a whole
// (Ctrl-Z) does not find every deadline passed when it resumes.
bool Mailbox::waitFor(Lock &lock, Seconds limit, llvm::function_ref<bool()> isDone) {
  constexpr Seconds kSlice{0.5};
  for (Seconds left = limit; left > Seconds::zero(); left -= kSlice)
    if (sleepUntil(lock, std::min(left, kSlice), isDone))
      return true;
  return isDone();
}

bool Mailbox::waitWithDeadline(Lock &lock, Seconds timeout, Signal signal,
                               llvm::function_ref<bool(Seconds)> waitSlice) {
  const Seconds slice = progressInterval(timeout);
  int64_t seen = progress_;
  for (Seconds left = timeout; left > Seconds::zero();) {
    if (waitSlice(std::min(left, slice)))
      return true;
    if (std::exchange(hasNews_, false))
      signalAll(lock, peersWhere([](const Link &link) { return link.state == State::Up; }),
                FrameKind::RelayedProgress, signal);
    left = std::exchange(seen, progress_) == progress_ ? left - slice : timeout;
  }
  return false;
}

void Mailbox::signalAll(Lock &lock, const std::vector<Peer> &peers, FrameKind kind, Signal signal) {
  lock.unlock();
  const auto relock = llvm::make_scope_exit([&] { lock.lock(); });
  for (const Peer peer : peers)
    signal(peer, kind);
}

std::vector<Peer> Mailbox::awaitLinksUp(Seconds timeout, Seconds interval, Signal signal) {
  const auto isPending = [](const Link &link) { return !link.wasUp; };
  const auto isSettled = [&] { return failure_ || peersWhere(isPending).empty(); };
  Lock lock(mutex_);
  for (Seconds left = timeout;
       !waitFor(lock, std::min(left, interval), isSettled) && left > interval; left -= interval)
    signalAll(lock, peersWhere([](const Link &link) { return link.state == State::Up; }),
              FrameKind::Progress, signal);
  // A peer's failure is reported at the first receive, so that its earlier messages are still read.
  std::vector<Peer> pending = peersWhere(isPending);
  if (failure_ && (!pending.empty() || failure_->fault() != Fault::Peer))
    throw Error(*failure_);
  return pending;
}

std::vector<Peer> Mailbox::awaitLinksDown(Seconds timeout) {
  const auto lingers = [](const Link &link) { return !link.isOver(); };
  Lock lock(mutex_);
  waitFor(lock, timeout, [&] { return peersWhere(lingers).empty(); });
  return peersWhere([&](const Link &link) { return lingers(link) || link.fellSilent; });
}

Mailbox::Inbox::iterator Mailbox::findMessage(Peer from, std::string_view edge) {
  return std::ranges::find_if(links_.at(from).inbox,
                              [&](const QueuedMessage &queued) { return queued.edge == edge; });
}

std::optional<Arrival> Mailbox::findOldest(Wanted isWanted) const {
  std::optional<Arrival> oldest;
  int64_t number = arrivals_;
  for (const auto &[peer, link] : links_)
    for (const QueuedMessage &queued : link.inbox)
      if (queued.number < number && isWanted(peer, queued.edge)) {
        number = queued.number;
        oldest = {.from = peer, .edge = queued.edge};
      }
  return oldest;
}

bool Mailbox::has(Peer from, std::string_view edge) {
  const Lock lock(mutex_);
  collectAll();
  return findMessage(from, edge) != links_.at(from).inbox.end();
}

Payload Mailbox::take(Peer from, std::string_view edge, Seconds timeout, Signal signal) {
  Inbox &inbox = links_.at(from).inbox;
  const auto isWanted = [&](Peer peer, std::string_view label) {
    return peer == from && label == edge;
  };
  Lock lock(mutex_);
  await(
      lock, {.awaited = from, .isWanted = isWanted, .mask = Doorbell::maskOf(from, edge)}, edge,
      [&] { return findMessage(from, edge) != inbox.end(); }, timeout, signal);
  const auto queued = findMessage(from, edge);
  Payload payload = std::move(queued->message);
  inbox.erase(queued);
  return payload;
}

Arrival Mailbox::peek(Peer awaited, Wanted isWanted, Seconds timeout, Signal signal) {
  std::optional<Arrival> oldest;
  Lock lock(mutex_);
  await(
      lock, {.awaited = awaited, .isWanted = isWanted}, "",
      [&] { return (oldest = findOldest(isWanted)).has_value(); }, timeout, signal);
  return *oldest;
}

void Mailbox::await(Lock &lock, const Waiter &waiter, std::string_view edge,
                    llvm::function_ref<bool()> isThere, Seconds timeout, Signal signal) {
  const Link &link = links_.at(waiter.awaited);
  const auto isSettled = [&] { return isThere() || failure_ || link.isOver(); };

  waiters_.push_back(&waiter);
  const auto stopWaiting = llvm::make_scope_exit([&] { std::erase(waiters_, &waiter); });
  const auto settlesIn = [&](Seconds slice) {
    constexpr Seconds kBetweenChecks{0.025};
    if (!WaitCheck::isSet())
      return sleepUntil(lock, slice, isSettled, waiter.mask);
    for (Seconds left = slice; left > Seconds::zero(); left -= kBetweenChecks) {
      if (sleepUntil(lock, std::min(left, kBetweenChecks), isSettled, waiter.mask))
        return true;
      lock.unlock();
      const auto relock = llvm::make_scope_exit([&] { lock.lock(); });
      WaitCheck::run();
    }
    return false;
  };
  while (!waitWithDeadline(lock, timeout, signal, settlesIn)) {
    const int64_t seen = progress_;
    Stall stall{.awaited = waiter.awaited, .edge = std::string(edge), .timeout = timeout};
    probePeers(lock, stall, signal, isSettled);
    if (waitFor(lock, stall.isSecondHand() ? kAbortGrace : Seconds::zero(), isSettled))
      break;
    if (progress_ == seen)
      throw stall.blame();
  }

  if (isThere())
    return;
  if (failure_)
    throw Error(*failure_);
  throw failure("", "{} finished without sending {}", waiter.awaited.name(),
                edge.empty() ? "another message" : fmt::format("'{}'", edge))
      .fix("start every role from the same plan, with the same options");
}

void Mailbox::supervise(std::string_view work, llvm::function_ref<bool(Seconds)> isDone,
                        Seconds timeout, Signal signal) {
  Lock lock(mutex_);
  isSupervising_ = true;
  const auto stopSupervising = llvm::make_scope_exit([&] { isSupervising_ = false; });
  const auto finishesIn = [&](Seconds limit) {
    constexpr Seconds kSlice{0.05};
    for (Seconds left = limit; left > Seconds::zero(); left -= kSlice) {
      lock.unlock();
      {
        const auto relock = llvm::make_scope_exit([&] { lock.lock(); });
        if (isDone(std::min(left, kSlice)))
          return true;
      }
      if (failure_)
        throw Error(*failure_);
    }
    return false;
  };
  while (!waitWithDeadline(lock, timeout, signal, finishesIn)) {
    const int64_t seen = progress_;
    Stall stall{.timeout = timeout};
    probePeers(lock, stall, signal, [&] { return failure_.has_value(); });
    if (finishesIn(stall.findStraggler() ? Seconds(0.001) : kAbortGrace))
      return;
    if (progress_ == seen)
      throw stall.blameStraggler(work);
  }
}

void Mailbox::probePeers(Lock &lock, Stall &stall, Signal signal,
                         llvm::function_ref<bool()> isSettled) {
  const auto owesAnswer = [](const Link &link) { return link.state == State::Up && !link.status; };
  for (auto &[peer, link] : links_)
    link.status.reset();
  signalAll(lock, peersWhere(owesAnswer), FrameKind::Probe, signal);
  waitFor(lock, kProbeTime, [&] { return isSettled() || peersWhere(owesAnswer).empty(); });
  for (const auto &[peer, link] : links_)
    if (link.state == State::Up)
      stall.answers[peer.name()] = link.status;
}

} // namespace shardc::runtime
