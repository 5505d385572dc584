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
  changed_.notify_one();
}

std::optional<Frame> Mailbox::deliver(Peer from, Frame frame) {
  Lock lock(mutex_);
  Link &link = links_.at(from);
  switch (frame.kind) {
  case FrameKind::Message:
    link.inbox.push_back(std::move(frame));
    if (awaited_ != from)
      return std::nullopt;
    break;
  case FrameKind::Probe:
    return Frame{.kind = FrameKind::Status, .label = awaited_ ? awaited_->name() : ""};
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
  changed_.notify_one();
  return std::nullopt;
}

void Mailbox::linkDown(Peer peer) {
  linkFailed(peer, echo(peer, "vanished: its connection closed with no goodbye"));
}

void Mailbox::linkFailed(Peer peer, Error error) {
  const Lock lock(mutex_);
  fail(links_.at(peer), std::move(error));
  changed_.notify_one();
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

Payload Mailbox::take(Peer from, std::string_view edge, Seconds timeout, Prober probe) {
  Lock lock(mutex_);
  const auto message = awaitMessage(lock, from, edge, timeout, probe);
  Payload payload = std::move(message->payload);
  links_.at(from).inbox.erase(message);
  return payload;
}

std::string Mailbox::peekEdge(Peer from, Seconds timeout, Prober probe) {
  Lock lock(mutex_);
  return awaitMessage(lock, from, std::nullopt, timeout, probe)->label;
}

Mailbox::Inbox::iterator Mailbox::awaitMessage(Lock &lock, Peer from, Edge edge, Seconds timeout,
                                               Prober probe) {
  Link &link = links_.at(from);
  const auto find = [&] {
    return std::ranges::find_if(link.inbox,
                                [&](const Frame &frame) { return !edge || frame.label == *edge; });
  };
  const auto isSettled = [&] { return find() != link.inbox.end() || failure_ || link.isOver(); };

  awaited_ = from;
  const auto stopWaiting = llvm::make_scope_exit([&] { awaited_.reset(); });
  if (!waitFor(lock, timeout, isSettled)) {
    Stall stall{.awaited = from, .edge = std::string(edge.value_or("")), .timeout = timeout};
    probePeers(lock, stall, probe, isSettled);
    if (!waitFor(lock, stall.isSecondHand() ? kAbortGrace : Seconds::zero(), isSettled))
      throw stall.blame();
  }

  if (const auto message = find(); message != link.inbox.end())
    return message;
  if (failure_)
    throw Error(*failure_);
  throw failure("", "{} finished without sending {}", from.name(),
                edge ? fmt::format("'{}'", *edge) : "another message")
      .fix("start every role from the same plan, with the same options");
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
