#include "runtime/net/link_loop.h"

#include "ir/support/diagnostics.h"
#include "runtime/net/same_user.h"

#include <algorithm>
#include <utility>

namespace shardc::runtime {

constexpr std::chrono::milliseconds kFirstRedial{50}, kSlowestRedial{500}, kBeat{500};
/// A shorter silence says more about a busy machine than about the peer.
constexpr Seconds kShortestSilence{5};
/// The limit on calls that have not proved the token, beyond one for each peer.
constexpr size_t kMostUnauthenticated = 64;
constexpr size_t kMostRefusalsReported = 20;

LinkLoop::LinkLoop(std::unique_ptr<BoundPort> port, ChannelOptions options,
                   const std::map<Peer, Endpoint> &endpoints, std::shared_ptr<Mailbox> mailbox,
                   FrameReceiver &receiver)
    : port_(std::move(port)), options_(std::move(options)), mailbox_(std::move(mailbox)),
      receiver_(receiver), links_(options_.peers), nextBeat_(port_->context) {
  if (options_.usesUcx)
    ucx_ = openUcx(port_->context, host());
  for (const Peer peer : options_.peers) {
    if (!endpoints.contains(peer))
      throw internalError("{} has no endpoint for {}", options_.self.name(), peer.name());
    links_.at(peer).endpoint = endpoints.at(peer);
  }
  beat();
  for (const Peer peer : options_.peers)
    if (peer < options_.self)
      dial(peer);
  loop_.emplace(port_->context, [this] { return takeSubmissions(); });
}

LinkLoop::~LinkLoop() {
  loop_.reset();
  for (const auto &call : calls_)
    for (const auto &stream : call->streams)
      stream->hangUp();
}

void LinkLoop::send(Peer to, std::string_view edge, Payload message, Pace pace) {
  // A larger one gains more from starting early than from saving a system call.
  constexpr size_t kMostDeferredBytes = size_t{32} << 10;
  pace = message.size() > kMostDeferredBytes ? Pace::Now : pace;
  submit({.link = &links_.at(to),
          .frame = {.label = std::string(edge), .payload = std::move(message)},
          .pace = pace});
}

void LinkLoop::post(Peer to, Frame frame) {
  submit({.link = &links_.at(to), .frame = std::move(frame)});
}

void LinkLoop::catchUp(std::optional<Peer>) {
  if (hasDeferred_ && hasDeferred_.exchange(false))
    submit({});
}

void LinkLoop::sleep(Doorbell &doorbell, const Sleep &sleep) {
  const Doorbell::Absence absence(doorbell);
  loop_->serve([&] { return doorbell.rings() != sleep.rings; }, sleep.deadline,
               [&] { return sleep.from ? socketToWatch(*sleep.from) : nullptr; });
}

TcpPipe *LinkLoop::socketToWatch(Peer peer) {
  // Large messages should flow on all links at once.
  constexpr size_t kMostBytes = size_t{64} << 10;
  const Link &link = links_.at(peer);
  return link.recentBytes <= kMostBytes && !isWriting() ? link.socket : nullptr;
}

bool LinkLoop::isWriting() {
  writing_.remove_if(
      [](const Link *link) { return link->stream == nullptr || !link->stream->isWriting(); });
  return !writing_.empty();
}

void LinkLoop::submit(Submission submission) {
  const Pace pace = submission.pace;
  {
    const std::scoped_lock lock(mutex_);
    submitted_.push_back(std::move(submission));
  }
  if (pace == Pace::Now)
    loop_->kick();
  else
    hasDeferred_ = true;
}

bool LinkLoop::takeSubmissions() {
  {
    const std::scoped_lock lock(mutex_);
    std::swap(submitted_, taken_);
  }
  bool hasLeftWork = false;
  const auto flush = [&](Link &link) {
    link.stream->flush();
    if (link.stream->isWriting()) {
      writing_.insert(&link);
      hasLeftWork = true;
    }
  };
  for (auto &[link, frame, pace] : taken_) {
    if (link == nullptr) {
      for (Link *waiting : deferred_)
        if (waiting->stream != nullptr)
          flush(*waiting);
      deferred_.clear();
    } else if (link->stream == nullptr) {
      if (!link->isDown)
        link->untilUp.push_back(std::move(frame));
    } else if (pace == Pace::WithNext) {
      link->stream->queue(std::move(frame));
      deferred_.push_back(link);
    } else {
      link->stream->queue(std::move(frame));
      flush(*link);
      link->hasSent = true;
    }
  }
  taken_.clear();
  return hasLeftWork;
}

std::string LinkLoop::describe(Peer peer) const {
  const Endpoint &endpoint = links_.at(peer).endpoint;
  return endpoint.port == 0 ? peer.name() : fmt::format("{} at {}", peer.name(), endpoint.text());
}

std::string LinkLoop::lastObstacle(Peer peer) const {
  const std::scoped_lock lock(mutex_);
  return links_.at(peer).obstacle;
}

void LinkLoop::noteObstacle(Peer peer, std::string obstacle) {
  const std::scoped_lock lock(mutex_);
  links_.at(peer).obstacle = std::move(obstacle);
}

// After an error, such as too many open files, the next beat tries again.
void LinkLoop::accept() {
  isAccepting_ = true;
  port_->tcp.accept([this](const std::error_code &error, std::shared_ptr<TcpPipe> socket) {
    isAccepting_ = false;
    if (!error) {
      onAccepted(std::move(socket));
      accept();
      return;
    }
    for (const auto &[peer, link] : links_)
      if (peer > options_.self && !link.wasMet)
        noteObstacle(
            peer, fmt::format("{} cannot take calls: {}", options_.self.name(), error.message()));
  });
}

void LinkLoop::onAccepted(std::shared_ptr<TcpPipe> socket) {
  calls_.remove_if([](const auto &call) { return call->stage == Stage::Over; });
  // The oldest stranger goes, so that silent callers cannot keep a real peer out.
  if (std::cmp_greater_equal(std::ranges::count_if(calls_, &Call::isUnauthenticated),
                             links_.size() + kMostUnauthenticated))
    hangUp(**std::ranges::find_if(calls_, &Call::isUnauthenticated));

  const auto call =
      calls_.emplace_back(std::make_shared<Call>(Stage::Answering, std::move(socket)));
  call->callee.emplace(options_);
  call->socket->answer([this, call](const std::error_code &error) {
    if (call->stage == Stage::Over)
      return;
    if (!error) {
      addStream(*call, call->socket);
      return;
    }
    if (isTlsError(error))
      reportRefusal(*call, "its TLS handshake failed: " + error.message());
    hangUp(*call);
  });
}

void LinkLoop::dial(Peer peer) {
  const auto call =
      calls_.emplace_back(std::make_shared<Call>(Stage::Calling, port_->tcp.pipeToDial()));
  call->peer = peer;
  call->socket->dial(links_.at(peer).endpoint, [this, call](const std::error_code &error) {
    if (isTlsError(error)) {
      fail(*call, fmt::format("has no TLS, or a certificate that {} does not trust: {}",
                              options_.self.name(), error.message()));
    } else if (error) {
      redial(*call, error.message());
    } else {
      addStream(*call, call->socket);
      call->stream().send(call->caller.emplace(options_, call->peer).hello());
    }
  });
}

void LinkLoop::redial(Call &call, std::string_view why) {
  noteObstacle(call.peer,
               fmt::format("the last call to {} failed: {}", call.peer.name(), printable(why)));
  Link &link = links_.at(call.peer);
  link.redial.emplace(port_->context, std::min(kFirstRedial * ++link.redials, kSlowestRedial))
      .async_wait([this, peer = call.peer](const std::error_code &) { dial(peer); });
  hangUp(call);
}

void LinkLoop::addStream(Call &call, std::shared_ptr<Pipe> pipe) {
  FrameStream::Handlers handlers{
      .onFrame = [this, &call](Frame frame) { onFrame(call, std::move(frame)); },
      .onBadFrame = [this, &call](const Error &error) { onBadFrame(call, error); },
      .onEnd = [this, &call](const std::error_code &error) { onEnd(call, error); }};
  call.streams.push_back(std::make_shared<FrameStream>(std::move(pipe), std::move(handlers)));
  call.stream().startReading();
}

void LinkLoop::onEnd(Call &call, const std::error_code &error) {
  // This is all that a caller sees of a callee that wants another certificate, or any.
  if (call.stage == Stage::Calling)
    redial(call, fmt::format("it hung up ({}), as happens when two roles differ in [comm] tls",
                             error.message()));
  else
    hangUp(call);
}

void LinkLoop::onFrame(Call &call, Frame frame) {
  if (call.stage == Stage::Linked)
    onLinkedFrame(call, std::move(frame));
  else if (call.stage == Stage::Answering)
    onCallersFrame(call, frame);
  else if (call.stage == Stage::Calling)
    onCalleesFrame(call, frame);
  else
    hangUp(call);
}

void LinkLoop::onCallersFrame(Call &call, const Frame &frame) {
  Frame reply = call.callee->answer(frame);
  const FrameKind kind = reply.kind;
  if (kind == FrameKind::Challenge)
    requireOwnUser(options_, call.socket->ends());
  if (kind == FrameKind::Welcome) {
    call.peer = *call.callee->caller();
    if (links_.at(call.peer).wasMet)
      throw Error(Fault::Peer, "", fmt::format("it has met {} already", call.peer.name()));
  }
  call.stream().send(std::move(reply));
  if (kind == FrameKind::Welcome)
    admit(call);
  if (kind != FrameKind::NotYet)
    return;
  call.stage = Stage::Refused;
  const Peer ahead = *call.callee->caller();
  mailbox_->linkFailed(
      ahead, Error(Fault::Peer, "",
                   fmt::format("{} has restarted, and generation {} is stale", ahead.name(),
                               options_.generation))
                 .fix("give every role the same --max-restarts, or start them all again"));
}

void LinkLoop::onCalleesFrame(Call &call, const Frame &frame) {
  if (frame.kind == FrameKind::Challenge) {
    onChallenge(call, frame);
  } else if (frame.kind == FrameKind::NotYet) {
    redial(call, frame.label);
  } else if (frame.kind == FrameKind::Refusal || frame.kind == FrameKind::TooLate) {
    fail(call, fmt::format("turned {} away: {}", options_.self.name(), printable(frame.label)),
         frame.kind == FrameKind::TooLate ? Fault::Peer : Fault::Failure);
  } else {
    call.caller->checkWelcome(frame);
    admit(call);
  }
}

void LinkLoop::onChallenge(Call &call, const Frame &challenge) {
  // The user is checked before the proof is sent, since the proof describes the job.
  try {
    requireOwnUser(options_, call.socket->ends());
  } catch (const Error &error) {
    if (error.fault() == Fault::Peer)
      redial(call, error.cause());
    else
      fail(call, "is not trusted: " + error.cause());
    return;
  }
  call.stream().send(call.caller->prove(challenge));
}

void LinkLoop::onLinkedFrame(Call &call, Frame frame) {
  if (frame.kind == FrameKind::UcxAddress && ucx_ && call.streams.size() == 1) {
    try {
      addStream(call, ucx_->connect(frame.label));
      bringUp(call);
    } catch (const Error &error) {
      mailbox_->linkFailed(call.peer, error.note("", "the peer is " + describe(call.peer)));
      hangUp(call);
    }
    return;
  }
  if (size_t &recent = links_.at(call.peer).recentBytes; frame.kind == FrameKind::Message)
    recent = std::max(frame.payload.size(), recent - recent / 8);
  const bool endsLink = frame.endsLink();
  if (std::optional<Frame> reply = receiver_.deliver(call.peer, std::move(frame)))
    call.stream().send(std::move(*reply));
  if (endsLink)
    hangUp(call);
}

void LinkLoop::onBadFrame(Call &call, const Error &error) {
  if (call.stage == Stage::Answering) {
    const std::string why = printable(error.cause());
    reportRefusal(call, why);
    // Hanging up could lose the reason for the refusal, so leave that to the caller.
    call.stage = Stage::Refused;
    call.stream().send(
        {.kind = error.fault() == Fault::Peer ? FrameKind::TooLate : FrameKind::Refusal,
         .label = why});
  } else if (call.stage == Stage::Refused) {
    hangUp(call);
  } else {
    fail(call, fmt::format("sent what {} cannot take: {}", options_.self.name(), error.cause()));
  }
}

void LinkLoop::reportRefusal(const Call &call, const std::string &why) {
  const std::optional<Peer> claimed = call.callee->caller();
  const std::string who = claimed ? claimed->name() : "a caller";
  const std::string text = fmt::format("{} turned away {} from {}: {}", options_.self.name(), who,
                                       call.socket->ends().remote.text(), why);
  // A caller that has not said who it is may be any peer that is still to call.
  for (const auto &[peer, link] : links_)
    if (claimed ? peer == *claimed
                : peer > options_.self && !link.wasMet && lastObstacle(peer).empty())
      noteObstacle(peer, text);
  if (reported_.size() < kMostRefusalsReported && reported_.insert(who + why).second)
    warn("", text);
}

void LinkLoop::beat() {
  nextBeat_.expires_after(kBeat);
  nextBeat_.async_wait([this](const std::error_code &) { beat(); });
  if (!isAccepting_)
    accept();
  takeSubmissions();
  calls_.remove_if([](const auto &call) { return call->stage == Stage::Over; });
  for (const auto &call : calls_)
    if (call->stage == Stage::Linked)
      checkOn(*call);
}

// Beats are counted, not seconds, so that a job that is suspended as a whole (Ctrl-Z) does not find
// every peer silent when it resumes.
void LinkLoop::checkOn(Call &call) {
  const FrameStream::Activity activity = call.stream().takeActivity();
  if (activity.bytes)
    call.silentBeats = 0;
  // A message that takes this long to arrive is long work too.
  if (activity.partOfMessage && !activity.wholeMessage)
    mailbox_->noteProgress(/*isNews=*/true);
  if (kBeat * call.silentBeats++ >= std::max(options_.timeout, kShortestSilence)) {
    mailbox_->linkSilent(call.peer, silenceOf(call));
    hangUp(call);
    return;
  }
  if (!std::exchange(links_.at(call.peer).hasSent, false))
    call.stream().queue({.kind = FrameKind::Heartbeat});
  call.stream().flush();
}

Error LinkLoop::silenceOf(const Call &call) const {
  const auto isHeard = [&](const auto &other) {
    return other->stage == Stage::Linked && other->silentBeats < call.silentBeats / 2;
  };
  const std::string peer = call.peer.name();
  const std::string cause = fmt::format(
      "{} has stopped answering: no heartbeat came from {} in {:g} s", peer,
      links_.at(call.peer).endpoint.text(), std::max(options_.timeout, kShortestSilence).count());
  if (links_.size() > 1 && std::ranges::none_of(calls_, isHeard))
    return failure("", "{}, nor from any other peer", cause)
        .fix(fmt::format("check whether {} is cut off from the network", options_.self.name()));
  return failure("", "{}", cause)
      .fix(fmt::format("check whether {} was suspended, is cut off from the network, or is on a "
                       "machine that is out of memory",
                       peer));
}

void LinkLoop::fail(Call &call, std::string_view what, Fault fault) {
  mailbox_->linkFailed(call.peer,
                       Error(fault, "", fmt::format("{} {}", describe(call.peer), what))
                           .fix("give every role the same shardc, job, flags, endpoints and "
                                "SHARDC_TOKEN, and give each job ports of its own"));
  hangUp(call);
}

void LinkLoop::admit(Call &call) {
  call.stage = Stage::Linked;
  call.caller.reset();
  call.callee.reset();
  links_.at(call.peer).wasMet = true;
  if (ucx_)
    call.stream().send({.kind = FrameKind::UcxAddress, .label = ucx_->address()});
  else
    bringUp(call);
}

void LinkLoop::bringUp(Call &call) {
  Link &link = links_.at(call.peer);
  link.stream = &call.stream();
  link.socket = ucx_ || port_->security.tls ? nullptr : call.socket.get();
  link.stream->acceptMessages(pool_);
  link.stream->queue(receiver_.greet(call.peer));
  for (Frame &frame : std::exchange(link.untilUp, {}))
    link.stream->queue(std::move(frame));
  link.stream->flush();
  writing_.insert(&link);
}

void LinkLoop::hangUp(Call &call) {
  for (const auto &stream : call.streams)
    stream->hangUp();
  call.socket->close();
  if (std::exchange(call.stage, Stage::Over) != Stage::Linked)
    return;
  Link &link = links_.at(call.peer);
  link.stream = nullptr;
  link.socket = nullptr;
  link.isDown = true;
  mailbox_->linkDown(call.peer);
}

} // namespace shardc::runtime
