#include "runtime/net/shared_memory_transport.h"

#include <llvm/ADT/ArrayRef.h>

#include <utility>

namespace shardc::runtime {

SharedMemoryTransport::SharedMemoryTransport(const std::vector<Peer> &peers,
                                             std::shared_ptr<SharedMemory> memory,
                                             std::shared_ptr<Mailbox> mailbox,
                                             MakeStream makeStream)
    : memory_(std::move(memory)), mailbox_(std::move(mailbox)), links_(peers),
      neighbours_(peers.size()) {
  for (auto &[peer, link] : links_)
    link.peer = peer;
  // Last, since the stream may deliver at once.
  stream_ = makeStream(*this);
}

void SharedMemoryTransport::send(Peer to, std::string_view edge, Payload message, Pace pace) {
  Link &link = links_.at(to);
  const std::scoped_lock lock(link.posting);
  if (!link.canPost || !link.shared->tryPost(edge, message, link.streamedOut)) {
    ++link.streamedOut;
    // A neighbour's next message may not go by the stream, so this one cannot wait for it.
    stream_->send(to, edge, std::move(message), link.canPost ? Pace::Now : pace);
  } else if (link.shared->needsWaking()) {
    stream_->post(to, {.kind = FrameKind::Heartbeat});
  }
}

void SharedMemoryTransport::catchUp(std::optional<Peer> from) {
  stream_->catchUp(from);
  if (from) {
    collect(links_.at(*from));
    return;
  }
  for (Link *link : llvm::ArrayRef(neighbours_.data(), neighbourCount_))
    collect(*link);
}

void SharedMemoryTransport::sleep(Doorbell &doorbell, const Sleep &sleep) {
  if (sleep.from ? links_.at(*sleep.from).canPost.load() : mutualCount_ == links_.size())
    Transport::sleep(doorbell, sleep);
  else
    stream_->sleep(doorbell, sleep);
}

void SharedMemoryTransport::collect(Link &link) {
  if (!link.canTake || !link.shared->hasMessages())
    return;
  const std::scoped_lock lock(link.taking);
  takeAll(link);
}

void SharedMemoryTransport::takeAll(Link &link) try {
  if (link.canTake)
    link.shared->takeAll(link.streamedIn, [&](std::string_view edge, Payload message) {
      mailbox_->deliver(link.peer, edge, std::move(message));
    });
} catch (const Error &error) {
  link.canTake = false;
  mailbox_->linkFailed(
      link.peer, failure("", "{} sent what cannot be taken: {}", link.peer.name(), error.cause())
                     .fix(error.advice()));
}

Frame SharedMemoryTransport::greet(Peer peer) {
  return {.kind = FrameKind::Offer, .label = memory_ ? memory_->offerTo(peer) : ""};
}

Frame SharedMemoryTransport::answer(Link &link, const Frame &offer) {
  link.shared = memory_ ? memory_->accept(link.peer, offer.label) : nullptr;
  if (!link.shared)
    return {.kind = FrameKind::OfferReply};
  link.canTake = true;
  neighbours_[neighbourCount_] = &link;
  ++neighbourCount_;
  return {.kind = FrameKind::OfferReply, .label = "mapped"};
}

std::optional<Frame> SharedMemoryTransport::deliver(Peer from, Frame frame) {
  Link &link = links_.at(from);
  if (frame.kind == FrameKind::Offer && !std::exchange(link.wasOffered, true))
    return answer(link, frame);
  const bool isAnswer = frame.kind == FrameKind::OfferReply && link.wasOffered &&
                        !std::exchange(link.wasAnswered, true);
  if (isAnswer && link.shared && !frame.label.empty()) {
    link.canPost = true;
    ++mutualCount_;
  }
  // A peer that ends at once may never answer.
  if ((isAnswer || frame.endsLink()) && !std::exchange(link.isUp, true))
    mailbox_->linkUp(from);
  if (isAnswer)
    return std::nullopt;
  if (frame.kind != FrameKind::Message)
    return mailbox_->deliver(from, std::move(frame));

  // Shared memory may hold both earlier and later messages.
  const std::scoped_lock lock(link.taking);
  takeAll(link);
  mailbox_->deliver(from, frame.label, std::move(frame.payload));
  ++link.streamedIn;
  takeAll(link);
  return std::nullopt;
}

} // namespace shardc::runtime
