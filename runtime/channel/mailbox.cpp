#include "runtime/channel/mailbox.h"

#include "runtime/channel/blame.h"

#include <llvm/ADT/ScopeExit.h>

#include <algorithm>

namespace shardc::runtime {

constexpr Seconds kProbeTime{1};
/// Longer than a probe, so that a peer whose wait ran out with ours can finish its own and abort.
constexpr Seconds kAbortGrace{2};

static Error echo(Peer peer, std::string_view what) {
  return Error(Fault::Peer, "", fmt::format("{} {}", peer.name(), what))
      .fix(fmt::format("find out what went wrong on {}, then run the job again", peer.name()));
}

Mailbox::Mailbox(const std::vector<Peer> &peers) {
  for (const Peer peer : peers)
    links_.try_emplace(peer);
}

void Mailbox::linkUp(Peer peer) {
  const Lock lock(mutex_);
  links_.at(peer).state = State::Up;
  changed_.notify_all();
}

std::optional<Frame> Mailbox::deliver(Peer from, Frame frame) {
  Lock lock(mutex_);
  Link &link = links_.at(from);
  switch (frame.kind) {
  case FrameKind::Message:
    link.inbox.push_back({.frame = std::move(frame), .number = arrivals_++});
    if (std::ranges::none_of(waiters_, [&](const Waiter *waiter) {
          return waiter->isWanted(from, link.inbox.back().frame.label);
        }))
      return std::nullopt;
    break;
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
  default:
    throw failure("", "a handshake came on a link that was already open");
  }
  lock.unlock();
  changed_.notify_all();
  return std::nullopt;
}

void Mailbox::linkDown(Peer peer) {
  linkFailed(peer, echo(peer, "vanished: its connection closed with no goodbye"));
}

void Mailbox::linkFailed(Peer peer, Error error) {
  const Lock lock(mutex_);
  fail(links_.at(peer), std::move(error));
  changed_.notify_all();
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

// Counts slices instead of reading the clock, so that a job that is suspended as a whole (Ctrl-Z)
// does not find every deadline passed when it resumes.
bool Mailbox::waitFor(Lock &lock, Seconds limit, llvm::function_ref<bool()> isDone) {
  constexpr Seconds kSlice{0.5};
  for (Seconds left = limit; left > Seconds::zero(); left -= kSlice)
    if (changed_.wait_for(lock, std::min(left, kSlice), isDone))
      return true;
  return isDone();
}

std::vector<Peer> Mailbox::awaitLinksUp(Seconds timeout) {
  const auto isPending = [](const Link &link) { return link.state == State::Pending; };
  Lock lock(mutex_);
  waitFor(lock, timeout, [&] { return failure_ || peersWhere(isPending).empty(); });
  // An echo can wait for the first receive, so that messages sent before it are still read.
  std::vector<Peer> pending = peersWhere(isPending);
  if (failure_ && (!pending.empty() || failure_->fault() != Fault::Peer))
    throw Error(*failure_);
  return pending;
}

std::vector<Peer> Mailbox::awaitLinksDown(Seconds timeout) {
  const auto lingers = [](const Link &link) { return !link.isOver(); };
  Lock lock(mutex_);
  waitFor(lock, timeout, [&] { return peersWhere(lingers).empty(); });
  return peersWhere(lingers);
}

Mailbox::Inbox::iterator Mailbox::findLetter(Peer from, std::string_view edge) {
  return std::ranges::find_if(links_.at(from).inbox,
                              [&](const Letter &letter) { return letter.frame.label == edge; });
}

std::optional<Arrival> Mailbox::findOldest(Wanted isWanted) const {
  std::optional<Arrival> oldest;
  int64_t number = arrivals_;
  for (const auto &[peer, link] : links_)
    for (const Letter &letter : link.inbox)
      if (letter.number < number && isWanted(peer, letter.frame.label)) {
        number = letter.number;
        oldest = {.from = peer, .edge = letter.frame.label};
      }
  return oldest;
}

bool Mailbox::has(Peer from, std::string_view edge) {
  const Lock lock(mutex_);
  return findLetter(from, edge) != links_.at(from).inbox.end();
}

Payload Mailbox::take(Peer from, std::string_view edge, Seconds timeout, Prober probe) {
  Inbox &inbox = links_.at(from).inbox;
  const auto isWanted = [&](Peer peer, std::string_view label) {
    return peer == from && label == edge;
  };
  Lock lock(mutex_);
  await(
      lock, {.awaited = from, .isWanted = isWanted}, edge,
      [&] { return findLetter(from, edge) != inbox.end(); }, timeout, probe);
  const auto letter = findLetter(from, edge);
  Payload payload = std::move(letter->frame.payload);
  inbox.erase(letter);
  return payload;
}

Arrival Mailbox::peek(Peer awaited, Wanted isWanted, Seconds timeout, Prober probe) {
  std::optional<Arrival> oldest;
  Lock lock(mutex_);
  await(
      lock, {.awaited = awaited, .isWanted = isWanted}, "",
      [&] { return (oldest = findOldest(isWanted)).has_value(); }, timeout, probe);
  return *oldest;
}

void Mailbox::await(Lock &lock, const Waiter &waiter, std::string_view edge,
                    llvm::function_ref<bool()> isThere, Seconds timeout, Prober probe) {
  const Link &link = links_.at(waiter.awaited);
  const auto isSettled = [&] { return isThere() || failure_ || link.isOver(); };

  waiters_.push_back(&waiter);
  const auto stopWaiting = llvm::make_scope_exit([&] { std::erase(waiters_, &waiter); });
  if (!waitFor(lock, timeout, isSettled)) {
    Stall stall{.awaited = waiter.awaited, .edge = std::string(edge), .timeout = timeout};
    probePeers(lock, stall, probe, isSettled);
    if (!waitFor(lock, stall.isSecondHand() ? kAbortGrace : Seconds::zero(), isSettled))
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
                        Seconds timeout, Prober probe) {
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
  if (finishesIn(timeout))
    return;
  Stall stall{.timeout = timeout};
  probePeers(lock, stall, probe, [&] { return failure_.has_value(); });
  if (!finishesIn(stall.findAbsentee() ? Seconds(0.001) : kAbortGrace))
    throw stall.blameAbsentee(work);
}

void Mailbox::probePeers(Lock &lock, Stall &stall, Prober probe,
                         llvm::function_ref<bool()> isSettled) {
  const auto owesAnswer = [](const Link &link) { return link.state == State::Up && !link.status; };
  for (auto &[peer, link] : links_)
    link.status.reset();
  const std::vector<Peer> peers = peersWhere(owesAnswer);

  lock.unlock();
  for (const Peer peer : peers)
    probe(peer);
  lock.lock();

  waitFor(lock, kProbeTime, [&] { return isSettled() || peersWhere(owesAnswer).empty(); });
  for (const auto &[peer, link] : links_)
    if (link.state == State::Up)
      stall.answers[peer.name()] = link.status;
}

} // namespace shardc::runtime
