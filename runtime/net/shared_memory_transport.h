#pragma once

#include "runtime/net/mailbox.h"
#include "runtime/net/shared_memory.h"

namespace shardc::runtime {

/// Carries the messages for neighbours, which are peers on this host. Another transport, the
/// stream, carries all other frames, and any message for which shared memory has no room.
class SharedMemoryTransport final : public Transport, FrameReceiver {
public:
  using MakeStream = llvm::function_ref<std::unique_ptr<Transport>(FrameReceiver &)>;

  /// With a null `memory`, it declines every offer.
  SharedMemoryTransport(const std::vector<Peer> &peers, std::shared_ptr<SharedMemory> memory,
                        std::shared_ptr<Mailbox> mailbox, MakeStream makeStream);

  void send(Peer to, std::string_view edge, Payload message, Pace pace) override;
  void post(Peer to, Frame frame) override { stream_->post(to, std::move(frame)); }
  void catchUp(std::optional<Peer> from) override;
  void sleep(Doorbell &doorbell, const Sleep &sleep) override;
  std::optional<Payload> allocate(size_t bytes) override {
    return memory_ ? memory_->allocate(bytes) : std::nullopt;
  }
  std::string host() const override { return stream_->host(); }
  std::string describe(Peer peer) const override { return stream_->describe(peer); }
  std::string lastObstacle(Peer peer) const override { return stream_->lastObstacle(peer); }

private:
  struct Link {
    Peer peer;
    bool wasOffered = false, wasAnswered = false, isUp = false;
    /// Set once, before either flag.
    std::shared_ptr<SharedMemoryLink> shared;
    std::atomic<bool> canTake = false, canPost = false;
    /// Each guards its count of the messages that went by the stream.
    std::mutex posting, taking;
    uint64_t streamedOut = 0, streamedIn = 0;
  };

  Frame greet(Peer peer) override;
  std::optional<Frame> deliver(Peer from, Frame frame) override;
  Frame answer(Link &link, const Frame &offer);
  void collect(Link &link);
  /// Needs `taking`.
  void takeAll(Link &link);

  std::shared_ptr<SharedMemory> memory_;
  std::shared_ptr<Mailbox> mailbox_;
  PeerMap<Link> links_;
  /// The first `neighbourCount_` are set.
  std::vector<Link *> neighbours_;
  std::atomic<size_t> neighbourCount_ = 0;
  /// The neighbours that have mapped our memory too, and so post to it.
  std::atomic<size_t> mutualCount_ = 0;
  std::unique_ptr<Transport> stream_;
};

} // namespace shardc::runtime
