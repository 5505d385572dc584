#include "runtime/net/mailbox.h"

#include "runtime/net/blame.h"
#include "runtime/net/wait_check.h"

#include <llvm/ADT/ScopeExit.h>

#include <algorithm>
#include <chrono>
#include <utility>

namespace shardc::runtime {

using Clock = std::chrono::steady_clock;

constexpr Seconds kProbeTime{1};
/// Longer than a probe, so that a peer that timed out with us can finish its own probe and abort.
constexpr Seconds kAbortGrace{2};

static Error echo(Peer peer, std::string_view what) {
  return Error(Fault::Peer, "", fmt::format("{} {}", peer.name(), what))
      .fix(fmt::format("find out what went wrong on {}, then run the job again", peer.name()));
}

static auto unlocked(std::unique_lock<std::mutex> &lock, const auto &work) {
  lock.unlock();
  const auto relock = llvm::make_scope_exit([&] { lock.lock(); });
  return work();
}

Seconds Mailbox::progressInterval(Seconds timeout) {
  return std::clamp(timeout / 8, Seconds(0.001), Seconds(0.5));
}

Mailbox::Mailbox(const std::vector<Peer> &peers, std::shared_ptr<Doorbell> doorbell)
    : doorbell_(std::move(doorbell)), links_(peers, &messagePool_) {}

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
  ++link.received.messages;
  link.received.bytes += static_cast<int64_t>(message.size());
  link.inbox.push_back(arrivals_.insert(
      arrivals_.end(),
      {.from = from, .edge = edges_.insert(edge).first->getKey(), .message = std::move(message)}));
  bool isWanted = false;
  for (Waiter *waiter : waiters_)
    if (waiter->isWanted(from, edge))
      isWanted = waiter->shouldLook = true;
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

ChannelStatistics Mailbox::statistics() const {
  const Lock lock(mutex_);
  ChannelStatistics all{.waitedForCollectives = supervised_};
  for (const auto &[peer, link] : links_)
    all.links.push_back({.peer = peer, .received = link.received, .waited = link.waited});
  return all;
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

bool Mailbox::sleepUntil(Lock &lock, Seconds limit, Transport &transport,
                         llvm::function_ref<bool()> isDone, Sleep sleep, Seconds *slept) {
  auto now = Clock::now();
  sleep.deadline = now + std::chrono::ceil<Clock::duration>(limit);
  for (bool isFirst = true;; isFirst = false) {
    unlocked(lock, [&] {
      if (!isFirst)
        transport.sleep(*doorbell_, sleep);
      sleep.rings = doorbell_->rings();
      transport.catchUp(sleep.from);
    });
    const auto before = std::exchange(now, Clock::now());
    if (slept != nullptr)
      *slept += now - before;
    if (isDone())
      return true;
    if (now >= sleep.deadline)
      return false;
  }
}

// Counts time slices instead of reading the clock, so that a job that is suspended as a whole
// (Ctrl-Z) does not find every deadline passed when it resumes.
bool Mailbox::waitFor(Lock &lock, Seconds limit, Transport &transport,
                      llvm::function_ref<bool()> isDone) {
  constexpr Seconds kSlice{0.5};
  for (Seconds left = limit; left > Seconds::zero(); left -= kSlice)
    if (sleepUntil(lock, std::min(left, kSlice), transport, isDone))
      return true;
  return isDone();
}

bool Mailbox::waitWithDeadline(Lock &lock, Seconds timeout, Transport &transport,
                               llvm::function_ref<bool(Seconds)> waitSlice) {
  const Seconds slice = progressInterval(timeout);
  int64_t seen = progress_;
  for (Seconds left = timeout; left > Seconds::zero();) {
    if (waitSlice(std::min(left, slice)))
      return true;
    if (std::exchange(hasNews_, false))
      signalAll(lock, peersWhere([](const Link &link) { return link.state == State::Up; }),
                FrameKind::RelayedProgress, transport);
    left = std::exchange(seen, progress_) == progress_ ? left - slice : timeout;
  }
  return false;
}

void Mailbox::signalAll(Lock &lock, const std::vector<Peer> &peers, FrameKind kind,
                        Transport &transport) {
  unlocked(lock, [&] {
    for (const Peer peer : peers)
      transport.post(peer, {.kind = kind});
  });
}

std::vector<Peer> Mailbox::awaitLinksUp(Seconds timeout, Seconds interval, Transport &transport) {
  const auto isPending = [](const Link &link) { return !link.wasUp; };
  const auto isSettled = [&] { return failure_ || peersWhere(isPending).empty(); };
  Lock lock(mutex_);
  for (Seconds left = timeout;
       !waitFor(lock, std::min(left, interval), transport, isSettled) && left > interval;
       left -= interval)
    signalAll(lock, peersWhere([](const Link &link) { return link.state == State::Up; }),
              FrameKind::Progress, transport);
  // A peer's failure is reported at the first receive, so that its earlier messages are still read.
  std::vector<Peer> pending = peersWhere(isPending);
  if (failure_ && (!pending.empty() || failure_->fault() != Fault::Peer))
    throw Error(*failure_);
  return pending;
}

std::vector<Peer> Mailbox::awaitLinksDown(Seconds timeout, Transport &transport) {
  const auto lingers = [](const Link &link) { return !link.isOver(); };
  Lock lock(mutex_);
  waitFor(lock, timeout, transport, [&] { return peersWhere(lingers).empty(); });
  return peersWhere([&](const Link &link) { return lingers(link) || link.fellSilent; });
}

Mailbox::Inbox::iterator Mailbox::findMessage(Peer from, std::string_view edge) {
  return std::ranges::find_if(links_.at(from).inbox,
                              [&](Arrivals::iterator queued) { return queued->edge == edge; });
}

std::optional<Arrival> Mailbox::findOldest(Wanted isWanted) const {
  for (const QueuedMessage &queued : arrivals_)
    if (isWanted(queued.from, queued.edge))
      return Arrival{.from = queued.from, .edge = queued.edge};
  return std::nullopt;
}

std::optional<Arrival> Mailbox::oldest(Wanted isWanted) const {
  const Lock lock(mutex_);
  return findOldest(isWanted);
}

bool Mailbox::has(Peer from, std::string_view edge) {
  const Lock lock(mutex_);
  return findMessage(from, edge) != links_.at(from).inbox.end();
}

Payload Mailbox::take(Peer from, std::string_view edge, Seconds timeout, Transport &transport) {
  Inbox &inbox = links_.at(from).inbox;
  const auto isWanted = [&](Peer peer, std::string_view label) {
    return peer == from && label == edge;
  };
  Lock lock(mutex_);
  auto queued = inbox.end();
  const auto isThere = [&] { return (queued = findMessage(from, edge)) != inbox.end(); };
  if (!isThere())
    await(lock,
          {.awaited = from,
           .isWanted = isWanted,
           .sleep = {.from = from, .mask = Doorbell::maskOf(from, edge)},
           .shouldLook = false},
          edge, isThere, timeout, transport);
  Payload payload = std::move((*queued)->message);
  arrivals_.erase(*queued);
  inbox.erase(queued);
  return payload;
}

Arrival Mailbox::peek(Peer awaited, Senders senders, Wanted isWanted, Seconds timeout,
                      Transport &transport) {
  std::optional<Arrival> found;
  Lock lock(mutex_);
  const auto from = senders == Senders::OnlyAwaited ? std::optional(awaited) : std::nullopt;
  const auto counts = [&](Peer peer, std::string_view edge) {
    return from.value_or(peer) == peer && isWanted(peer, edge);
  };
  await(
      lock, {.awaited = awaited, .isWanted = counts, .sleep = {.from = from}}, "",
      [&] { return (found = findOldest(counts)).has_value(); }, timeout, transport);
  return *found;
}

void Mailbox::await(Lock &lock, Waiter waiter, std::string_view edge,
                    llvm::function_ref<bool()> isThere, Seconds timeout, Transport &transport) {
  Link &link = links_.at(waiter.awaited);
  bool hasCome = false;
  const auto look = [&] {
    hasCome = hasCome || (std::exchange(waiter.shouldLook, false) && isThere());
    return hasCome;
  };
  const auto isSettled = [&] { return look() || failure_ || link.isOver(); };
  const auto sleep = [&](Seconds limit) {
    return sleepUntil(lock, limit, transport, isSettled, waiter.sleep, &link.waited);
  };

  waiters_.push_back(&waiter);
  const auto stopWaiting = llvm::make_scope_exit([&] { std::erase(waiters_, &waiter); });
  const auto settlesIn = [&](Seconds slice) {
    constexpr Seconds kBetweenChecks{0.025};
    if (!WaitCheck::isSet())
      return sleep(slice);
    for (Seconds left = slice; left > Seconds::zero(); left -= kBetweenChecks) {
      if (sleep(std::min(left, kBetweenChecks)))
        return true;
      unlocked(lock, WaitCheck::run);
      // The check may have changed what is wanted.
      waiter.shouldLook = true;
    }
    return false;
  };
  while (!waitWithDeadline(lock, timeout, transport, settlesIn)) {
    const int64_t seen = progress_;
    Stall stall{.awaited = waiter.awaited, .edge = std::string(edge), .timeout = timeout};
    probePeers(lock, stall, transport, isSettled);
    if (waitFor(lock, stall.isSecondHand() ? kAbortGrace : Seconds::zero(), transport, isSettled))
      break;
    if (progress_ == seen)
      throw stall.blame();
  }

  // A peer's last messages may lie in shared memory, which the news of its end has overtaken.
  if (!hasCome)
    unlocked(lock, [&] { transport.catchUp(waiter.sleep.from); });
  if (look())
    return;
  if (failure_)
    throw Error(*failure_);
  throw failure("", "{} finished without sending {}", waiter.awaited.name(),
                edge.empty() ? "another message" : fmt::format("'{}'", edge))
      .fix("start every role from the same plan, with the same options");
}

void Mailbox::supervise(std::string_view work, llvm::function_ref<bool(Seconds)> isDone,
                        Seconds timeout, Transport &transport) {
  Lock lock(mutex_);
  isSupervising_ = true;
  const auto stopSupervising = llvm::make_scope_exit([&] { isSupervising_ = false; });
  const auto finishesIn = [&](Seconds limit) {
    constexpr Seconds kSlice{0.05};
    for (Seconds left = limit; left > Seconds::zero(); left -= kSlice) {
      const auto start = Clock::now();
      const bool hasFinished = unlocked(lock, [&] { return isDone(std::min(left, kSlice)); });
      supervised_ += Clock::now() - start;
      if (hasFinished)
        return true;
      if (failure_)
        throw Error(*failure_);
    }
    return false;
  };
  while (!waitWithDeadline(lock, timeout, transport, finishesIn)) {
    const int64_t seen = progress_;
    Stall stall{.timeout = timeout};
    probePeers(lock, stall, transport, [&] { return failure_.has_value(); });
    if (finishesIn(stall.findStraggler() ? Seconds(0.001) : kAbortGrace))
      return;
    if (progress_ == seen)
      throw stall.blameStraggler(work);
  }
}

void Mailbox::probePeers(Lock &lock, Stall &stall, Transport &transport,
                         llvm::function_ref<bool()> isSettled) {
  const auto owesAnswer = [](const Link &link) { return link.state == State::Up && !link.status; };
  for (auto &[peer, link] : links_)
    link.status.reset();
  signalAll(lock, peersWhere(owesAnswer), FrameKind::Probe, transport);
  waitFor(lock, kProbeTime, transport,
          [&] { return isSettled() || peersWhere(owesAnswer).empty(); });
  for (const auto &[peer, link] : links_)
    if (link.state == State::Up)
      stall.answers[peer.name()] = link.status;
}

} // namespace shardc::runtime
