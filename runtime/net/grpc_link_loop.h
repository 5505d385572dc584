#pragma once

#include "runtime/net/grpc_stream.h"
#include "runtime/net/handshake.h"
#include "runtime/net/mailbox.h"
#include "runtime/net/shared_memory.h"

#include <deque>
#include <map>
#include <set>

namespace shardc::runtime {

/// Makes each link, by dialling or by accepting, feeds the mailbox from it, and keeps its
/// heartbeat. Its public members are for any thread; all else runs on the one that calls run().
class LinkLoop {
public:
  /// `memory` is null if this role uses no shared memory.
  LinkLoop(std::unique_ptr<GrpcServer> server, ChannelOptions options,
           const std::map<Peer, Endpoint> &endpoints, std::shared_ptr<Mailbox> mailbox,
           std::shared_ptr<SharedMemory> memory);

  /// Returns once stop() has been called and every stream is gone.
  void run();
  /// Shuts the server down, which fails the loop's pending accept and so wakes it.
  void stop() { server_->shutDown(); }

  void send(Peer to, std::string_view edge, Payload message);
  void post(Peer to, Frame frame);
  std::optional<Payload> allocate(size_t bytes) {
    return memory_ ? memory_->allocate(bytes) : std::nullopt;
  }
  std::string describe(Peer peer) const;
  std::string lastObstacle(Peer peer);
  std::string host() const { return server_->endpoint.dialable().address; }

private:
  using Clock = std::chrono::steady_clock;

  struct Link {
    Endpoint endpoint;
    std::mutex mutex;
    GrpcStream *stream = nullptr; ///< While the link is up.
    /// Set while the link is up, if both ends have mapped the shared memory.
    std::shared_ptr<SharedMemoryLink> sharedLink;
    uint64_t streamedMessages = 0;
    bool wasMet = false, isDown = false;
    std::vector<Frame> held;
    std::string obstacle;
    int redials = 0;

    /// Needs the mutex.
    void post(Frame frame);
  };

  enum class Stage : uint8_t { Listening, Answering, Refused, Calling, Linked };

  struct Call {
    std::unique_ptr<GrpcStream> stream;
    Stage stage;
    Peer peer; ///< Known while calling, and once linked.
    std::optional<Caller> caller;
    std::optional<Callee> callee;
    /// The frame that must come next after the handshake: the Offer, then the OfferReply. After
    /// those the link is up.
    std::optional<FrameKind> due;
    std::shared_ptr<SharedMemoryLink> sharedLink; ///< From the Offer until the OfferReply.
    int64_t number = 0;                           ///< In order of arrival.
    int64_t silentBeats = 0;
    /// What has arrived since the last heartbeat.
    bool tookChunk = false, tookMessage = false;

    bool isUnauthenticated() const { return stage == Stage::Answering || stage == Stage::Refused; }
  };

  Call &add(std::unique_ptr<GrpcStream> stream, Stage stage);
  void dial(Peer peer);
  void redial(Call &call, std::string_view why);
  gpr_timespec nextAlarm() const;

  void handle(GrpcStream::Tag tag, bool succeeded);
  void onStep(Call &call, GrpcStream::Step step, bool succeeded, std::optional<Frame> frame);
  void onAccepted(Call &call, bool succeeded);
  void onDialFailed(Call &call);
  void onCallersFrame(Call &call, const Frame &frame);
  void onCalleesFrame(Call &call, const Frame &frame);
  void onChallenge(Call &call, const Frame &challenge);
  void onLinkedFrame(Call &call, Frame frame);
  void onOffer(Call &call, const Frame &offer);
  void onOfferReply(Call &call, const Frame &reply);
  void onBadFrame(Call &call, const Error &error);

  void beat();
  Error silenceOf(const Call &call) const;
  void limitUnauthenticated();
  void reportRefusal(const Call &call, const std::string &why);
  void noteObstacle(Peer peer, std::string obstacle);
  void fail(Call &call, std::string_view what, Fault fault = Fault::Failure);
  void admit(Call &call);
  void hangUp(Call &call);

  std::unique_ptr<GrpcServer> server_;
  ChannelOptions options_;
  std::shared_ptr<Mailbox> mailbox_;
  std::shared_ptr<SharedMemory> memory_;
  std::shared_ptr<PayloadPool> pool_ = std::make_shared<PayloadPool>();
  std::map<Peer, Link> links_; ///< The keys never change.
  std::map<GrpcStream *, Call> calls_;
  std::multimap<Clock::time_point, Peer> redials_;
  std::set<std::string> reported_;
  Clock::time_point nextBeat_ = Clock::now();
  int64_t accepted_ = 0;
};

} // namespace shardc::runtime
