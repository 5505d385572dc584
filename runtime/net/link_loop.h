#pragma once

#include "runtime/net/event_loop.h"
#include "runtime/net/frame_stream.h"
#include "runtime/net/handshake.h"
#include "runtime/net/mailbox.h"
#include "runtime/net/tcp.h"
#include "runtime/net/ucx.h"

#include <asio/steady_timer.hpp>
#include <llvm/ADT/SetVector.h>

#include <list>
#include <map>
#include <set>

namespace shardc::runtime {

struct BoundPort {
  BoundPort(const Endpoint &numeric, Security wanted)
      : security(std::move(wanted)), tcp(context, numeric, security.tls) {}

  Security security;
  asio::io_context context;
  TcpPort tcp;
};

/// The transport between processes. It makes each link, by dialling or by accepting, and keeps its
/// heartbeat. Its public members are for any thread, and all else runs on its event loop.
class LinkLoop final : public Transport {
public:
  /// Frames go to `receiver`, and the ends of links to `mailbox`.
  LinkLoop(std::unique_ptr<BoundPort> port, ChannelOptions options,
           const std::map<Peer, Endpoint> &endpoints, std::shared_ptr<Mailbox> mailbox,
           FrameReceiver &receiver);
  ~LinkLoop() override;

  void send(Peer to, std::string_view edge, Payload message, Pace pace) override;
  void post(Peer to, Frame frame) override;
  void catchUp(std::optional<Peer> from) override;
  void sleep(Doorbell &doorbell, const Sleep &sleep) override;
  std::string describe(Peer peer) const override;
  std::string lastObstacle(Peer peer) const override;
  std::string host() const override { return port_->tcp.endpoint().dialable().address; }

private:
  struct Link {
    Endpoint endpoint;
    FrameStream *stream = nullptr; ///< While the link is up.
    /// The stream's socket, if a waiter may read it directly.
    TcpPipe *socket = nullptr;
    /// The largest of the last messages, fading with each. Large and small ones take turns.
    size_t recentBytes = 0;
    bool wasMet = false, isDown = false;
    bool hasSent = false; ///< Since the last beat.
    std::vector<Frame> untilUp;
    std::string obstacle; ///< Needs the mutex.
    int redials = 0;
    std::optional<asio::steady_timer> redial;
  };

  /// With no link, it asks for all that waits to be sent.
  struct Submission {
    Link *link = nullptr;
    Frame frame;
    Pace pace = Pace::Now;
  };

  enum class Stage : uint8_t { Answering, Refused, Calling, Linked, Over };

  struct Call {
    Stage stage;
    std::shared_ptr<TcpPipe> socket;
    /// With UCX, its stream follows that of the socket, which then only tells of the peer's end.
    std::vector<std::shared_ptr<FrameStream>> streams;
    Peer peer; ///< Known while calling, and once linked.
    std::optional<Caller> caller;
    std::optional<Callee> callee;
    int64_t silentBeats = 0;

    FrameStream &stream() const { return *streams.back(); }
    bool isUnauthenticated() const { return stage == Stage::Answering || stage == Stage::Refused; }
  };

  void submit(Submission submission);
  /// Returns whether a write is unfinished.
  bool takeSubmissions();
  bool isWriting();
  /// Null if a wait for this peer needs the whole event loop.
  TcpPipe *socketToWatch(Peer peer);

  void accept();
  void onAccepted(std::shared_ptr<TcpPipe> socket);
  void dial(Peer peer);
  void redial(Call &call, std::string_view why);
  void addStream(Call &call, std::shared_ptr<Pipe> pipe);

  void onEnd(Call &call, const std::error_code &error);
  void onFrame(Call &call, Frame frame);
  void onCallersFrame(Call &call, const Frame &frame);
  void onCalleesFrame(Call &call, const Frame &frame);
  void onChallenge(Call &call, const Frame &challenge);
  void onLinkedFrame(Call &call, Frame frame);
  void onBadFrame(Call &call, const Error &error);

  void beat();
  void checkOn(Call &call);
  Error silenceOf(const Call &call) const;
  void reportRefusal(const Call &call, const std::string &why);
  void noteObstacle(Peer peer, std::string obstacle);
  void fail(Call &call, std::string_view what, Fault fault = Fault::Failure);
  void admit(Call &call);
  void bringUp(Call &call);
  void hangUp(Call &call);

  std::unique_ptr<BoundPort> port_;
  ChannelOptions options_;
  std::shared_ptr<Mailbox> mailbox_;
  FrameReceiver &receiver_;
  std::shared_ptr<PayloadPool> pool_ = std::make_shared<PayloadPool>();
  std::unique_ptr<UcxWorker> ucx_;
  PeerMap<Link> links_;
  /// The oldest first.
  std::list<std::shared_ptr<Call>> calls_;
  std::set<std::string> reported_;
  asio::steady_timer nextBeat_;
  bool isAccepting_ = false;

  mutable std::mutex mutex_;
  std::vector<Submission> submitted_, taken_;
  std::atomic<bool> hasDeferred_ = false;
  std::vector<Link *> deferred_;
  /// The links whose last write may be unfinished.
  llvm::SmallSetVector<Link *, 4> writing_;
  std::optional<EventLoop> loop_;
};

} // namespace shardc::runtime
