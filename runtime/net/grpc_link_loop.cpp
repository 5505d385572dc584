#include "runtime/net/grpc_link_loop.h"

#include "runtime/net/same_user.h"

#include <llvm/ADT/StringRef.h>

#include <algorithm>
#include <utility>

namespace shardc::runtime {

constexpr std::chrono::milliseconds kFirstRedial{50}, kSlowestRedial{500}, kBeat{500};
/// A shorter silence says more about a busy machine than about the peer.
constexpr Seconds kShortestSilence{5};
/// The limit on calls that have not proved the token, beyond one for each peer.
constexpr size_t kMostUnauthenticated = 64;
constexpr size_t kMostRefusalsReported = 20;

LinkLoop::LinkLoop(std::unique_ptr<GrpcServer> server, ChannelOptions options,
                   const std::map<Peer, Endpoint> &endpoints, std::shared_ptr<Mailbox> mailbox,
                   std::shared_ptr<SharedMemory> memory)
    : server_(std::move(server)), options_(std::move(options)), mailbox_(std::move(mailbox)),
      memory_(std::move(memory)) {
  for (const Peer peer : options_.peers) {
    if (!endpoints.contains(peer))
      throw internalError("{} has no endpoint for {}", options_.self.name(), peer.name());
    links_[peer].endpoint = endpoints.at(peer);
  }
  add(GrpcStream::accept(*server_), Stage::Listening);
  for (const Peer peer : options_.peers)
    if (peer < options_.self)
      dial(peer);
}

void LinkLoop::run() {
  while (!calls_.empty()) {
    void *tag = nullptr;
    bool succeeded = false;
    if (server_->queue->AsyncNext(&tag, &succeeded, nextAlarm()) ==
        grpc::CompletionQueue::GOT_EVENT)
      handle(*static_cast<GrpcStream::Tag *>(tag), succeeded);
    const Clock::time_point now = Clock::now();
    for (; !redials_.empty() && redials_.begin()->first <= now; redials_.erase(redials_.begin()))
      dial(redials_.begin()->second);
    if (now >= nextBeat_) {
      nextBeat_ = now + kBeat;
      beat();
    }
  }
}

void LinkLoop::send(Peer to, std::string_view edge, Payload message) {
  Link &link = links_.at(to);
  const std::scoped_lock lock(link.mutex);
  if (link.sharedLink && link.sharedLink->tryPost(edge, message, link.streamedMessages))
    return;
  ++link.streamedMessages;
  link.post({.label = std::string(edge), .payload = std::move(message)});
}

void LinkLoop::post(Peer to, Frame frame) {
  Link &link = links_.at(to);
  const std::scoped_lock lock(link.mutex);
  link.post(std::move(frame));
}

void LinkLoop::Link::post(Frame frame) {
  if (stream != nullptr)
    stream->send(std::move(frame));
  else if (!isDown)
    held.push_back(std::move(frame));
}

std::string LinkLoop::describe(Peer peer) const {
  const Endpoint &endpoint = links_.at(peer).endpoint;
  return endpoint.port == 0 ? peer.name() : fmt::format("{} at {}", peer.name(), endpoint.text());
}

std::string LinkLoop::lastObstacle(Peer peer) {
  Link &link = links_.at(peer);
  const std::scoped_lock lock(link.mutex);
  return link.obstacle;
}

void LinkLoop::noteObstacle(Peer peer, std::string obstacle) {
  Link &link = links_.at(peer);
  const std::scoped_lock lock(link.mutex);
  link.obstacle = std::move(obstacle);
}

LinkLoop::Call &LinkLoop::add(std::unique_ptr<GrpcStream> stream, Stage stage) {
  Call &call = calls_[stream.get()];
  call.stream = std::move(stream);
  call.stage = stage;
  return call;
}

void LinkLoop::dial(Peer peer) {
  add(GrpcStream::dial(*server_, links_.at(peer).endpoint), Stage::Calling).peer = peer;
}

void LinkLoop::redial(Call &call, std::string_view why) {
  noteObstacle(call.peer,
               fmt::format("the last call to {} failed: {}", call.peer.name(), printable(why)));
  const auto delay = std::min(kFirstRedial * ++links_.at(call.peer).redials, kSlowestRedial);
  redials_.emplace(Clock::now() + delay, call.peer);
  hangUp(call);
}

gpr_timespec LinkLoop::nextAlarm() const {
  const auto alarm = redials_.empty() ? nextBeat_ : std::min(nextBeat_, redials_.begin()->first);
  const auto left = std::chrono::nanoseconds(alarm - Clock::now());
  return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                      gpr_time_from_nanos(left.count(), GPR_TIMESPAN));
}

void LinkLoop::handle(GrpcStream::Tag tag, bool succeeded) {
  Call &call = calls_.at(tag.stream);
  try {
    std::optional<Frame> frame = tag.stream->complete(tag.step, succeeded);
    // A failed write does not end the link, since the peer's final frame may still be unread.
    if (tag.step != GrpcStream::Step::Write && !tag.stream->isHungUp())
      onStep(call, tag.step, succeeded, std::move(frame));
  } catch (const Error &error) {
    onBadFrame(call, error);
  }
  if (tag.stream->isFinished())
    calls_.erase(tag.stream);
}

void LinkLoop::onStep(Call &call, GrpcStream::Step step, bool succeeded,
                      std::optional<Frame> frame) {
  call.silentBeats = 0;
  if (call.stage == Stage::Listening) {
    onAccepted(call, succeeded);
  } else if (step == GrpcStream::Step::Finish) {
    onDialFailed(call);
  } else if (!succeeded && call.stage == Stage::Calling) {
    call.stream->finish();
    return;
  } else if (!succeeded || call.stage == Stage::Refused) {
    hangUp(call);
  } else if (step == GrpcStream::Step::Open) {
    call.stream->send(call.caller.emplace(options_, call.peer).hello());
  } else if (!frame) {
    call.tookChunk = true;
  } else if (call.stage == Stage::Answering) {
    onCallersFrame(call, *frame);
  } else if (call.stage == Stage::Calling) {
    onCalleesFrame(call, *frame);
  } else if (frame->kind == FrameKind::Offer && frame->kind == call.due) {
    onOffer(call, *frame);
  } else if (frame->kind == call.due) {
    onOfferReply(call, *frame);
  } else {
    onLinkedFrame(call, std::move(*frame));
  }
  if (!call.stream->isHungUp())
    call.stream->read();
}

void LinkLoop::onAccepted(Call &call, bool succeeded) {
  if (!succeeded) {
    redials_.clear();
    for (auto &[stream, other] : calls_)
      hangUp(other);
    return;
  }
  limitUnauthenticated();
  call.stage = Stage::Answering;
  call.number = ++accepted_;
  call.callee.emplace(options_);
  add(GrpcStream::accept(*server_), Stage::Listening);
}

// Drops the oldest, so that silent callers cannot keep a real peer out.
void LinkLoop::limitUnauthenticated() {
  std::vector<Call *> strangers;
  for (auto &[stream, call] : calls_)
    if (call.isUnauthenticated() && !stream->isHungUp())
      strangers.push_back(&call);
  if (strangers.size() >= links_.size() + kMostUnauthenticated)
    hangUp(*std::ranges::min(strangers, {}, &Call::number));
}

void LinkLoop::onDialFailed(Call &call) {
  // gRPC writes "failed to connect to all addresses; last error: CODE: ADDRESS: CAUSE".
  std::string why = call.stream->whyBroken();
  if (why.starts_with("failed to connect to all addresses"))
    why = llvm::StringRef(why).rsplit(": ").second.str();
  if (why.find("SSL routines") != std::string::npos) {
    fail(call, fmt::format("has no TLS, or a certificate that {} does not trust: {}",
                           options_.self.name(), printable(why)));
    return;
  }
  // This is all that a caller sees of a callee that wants another certificate, or any.
  if (why.find("closed") != std::string::npos || why.find("reset") != std::string::npos)
    why += ", as happens when two roles differ in [comm] tls";
  redial(call, why);
}

void LinkLoop::onCallersFrame(Call &call, const Frame &frame) {
  Frame reply = call.callee->answer(frame);
  const FrameKind kind = reply.kind;
  if (kind == FrameKind::Challenge)
    requireOwnUser(options_, parseEndpoint(call.stream->origin()));
  if (kind == FrameKind::Welcome) {
    call.peer = *call.callee->caller();
    if (links_.at(call.peer).wasMet)
      throw Error(Fault::Peer, "", fmt::format("it has met {} already", call.peer.name()));
  }
  call.stream->send(std::move(reply));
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
    requireOwnUser(options_, parseEndpoint(call.stream->origin()));
  } catch (const Error &error) {
    if (error.fault() == Fault::Peer)
      redial(call, error.cause());
    else
      fail(call, "is not trusted: " + error.cause());
    return;
  }
  call.stream->send(call.caller->prove(challenge));
}

void LinkLoop::onOffer(Call &call, const Frame &offer) {
  call.due = FrameKind::OfferReply;
  call.sharedLink = memory_ ? memory_->accept(call.peer, offer.label) : nullptr;
  mailbox_->listenTo(call.peer, call.sharedLink);
  call.stream->send({.kind = FrameKind::OfferReply, .label = call.sharedLink ? "mapped" : ""});
}

void LinkLoop::onOfferReply(Call &call, const Frame &reply) {
  call.due.reset();
  Link &link = links_.at(call.peer);
  const std::scoped_lock lock(link.mutex);
  link.stream = call.stream.get();
  if (!reply.label.empty())
    link.sharedLink = std::move(call.sharedLink);
  for (Frame &frame : std::exchange(link.held, {}))
    link.post(std::move(frame));
  mailbox_->linkUp(call.peer);
}

void LinkLoop::onLinkedFrame(Call &call, Frame frame) {
  const bool endsLink = frame.endsLink();
  call.tookMessage = call.tookMessage || frame.kind == FrameKind::Message;
  if (std::optional<Frame> reply = mailbox_->deliver(call.peer, std::move(frame)))
    call.stream->send(std::move(*reply));
  if (endsLink)
    hangUp(call);
}

void LinkLoop::onBadFrame(Call &call, const Error &error) {
  if (call.stage == Stage::Answering) {
    const std::string why = printable(error.cause());
    reportRefusal(call, why);
    // Hanging up could lose the reason for the refusal, so leave that to the caller.
    call.stage = Stage::Refused;
    call.stream->send(
        {.kind = error.fault() == Fault::Peer ? FrameKind::TooLate : FrameKind::Refusal,
         .label = why});
    call.stream->read();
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
                                       call.stream->origin(), why);
  if (claimed)
    noteObstacle(*claimed, text);
  if (reported_.size() < kMostRefusalsReported && reported_.insert(who + why).second)
    warn("", text);
}

// Beats are counted, not seconds, so that a job that is suspended as a whole (Ctrl-Z) does not find
// every peer silent when it resumes.
void LinkLoop::beat() {
  for (auto &[stream, call] : calls_) {
    if (call.stage != Stage::Linked || stream->isHungUp())
      continue;
    // A message that takes this long to arrive is long work too.
    const bool tookMessage = std::exchange(call.tookMessage, false);
    if (std::exchange(call.tookChunk, false) && !tookMessage)
      mailbox_->noteProgress(/*isNews=*/true);
    if (kBeat * call.silentBeats++ < std::max(options_.timeout, kShortestSilence)) {
      stream->send({.kind = FrameKind::Heartbeat});
    } else {
      mailbox_->linkSilent(call.peer, silenceOf(call));
      hangUp(call);
    }
  }
}

Error LinkLoop::silenceOf(const Call &call) const {
  const auto isHeard = [&](const auto &entry) {
    return entry.second.stage == Stage::Linked && entry.second.silentBeats < call.silentBeats / 2;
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
  call.stream->acceptMessages(pool_);
  links_.at(call.peer).wasMet = true;
  call.due = FrameKind::Offer;
  call.stream->send(
      {.kind = FrameKind::Offer, .label = memory_ ? memory_->offerTo(call.peer) : ""});
}

void LinkLoop::hangUp(Call &call) {
  call.stream->hangUp();
  if (call.stage != Stage::Linked)
    return;
  Link &link = links_.at(call.peer);
  const std::scoped_lock lock(link.mutex);
  link.stream = nullptr;
  link.sharedLink.reset();
  link.isDown = true;
  mailbox_->linkDown(call.peer);
}

} // namespace shardc::runtime
