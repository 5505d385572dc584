#pragma once

#include "runtime/channel/grpc_stream.h"
#include "runtime/channel/handshake.h"
#include "runtime/channel/mailbox.h"

#include <deque>
#include <map>
#include <set>

namespace shardc::runtime {

/// Makes each link, by dialling or by accepting, feeds the mailbox from it, and keeps its
/// heartbeat. Its public members are for any thread; all else runs on the one that calls run().
class LinkLoop {
public:
  LinkLoop(std::unique_ptr<GrpcServer> server, ChannelOptions options,
           const std::map<Peer, Endpoint> &endpoints, std::shared_ptr<Mailbox> mailbox);

  /// Returns once stop() has been called and every stream is gone.
  void run();
  /// The loop learns of it when the call that it is waiting to accept fails.
  void stop() { server_->shutDown(); }

  void post(Peer to, Frame frame);
  std::string describe(Peer peer) const;
  std::string lastObstacle(Peer peer);
  std::string host() const { return server_->endpoint.dialable().address; }

private:
  using Clock = std::chrono::steady_clock;

  struct Link {
    Endpoint endpoint;
    std::mutex mutex;
    GrpcStream *stream = nullptr; ///< While the link is up.
    bool wasUp = false;
    std::vector<Frame> held;
    std::string obstacle;
    int redials = 0;
  };

  enum class Stage : uint8_t { Listening, Answering, Refused, Calling, Linked };

  struct Call {
    std::unique_ptr<GrpcStream> stream;
    Stage stage;
    Peer peer; ///< Known while calling, and once linked.
    std::optional<Caller> caller;
    std::optional<Callee> callee;
    int64_t number = 0; ///< In order of arrival.
    int64_t silentBeats = 0;
    /// Since the last beat.
    bool tookPiece = false, tookMessage = false;

    bool isStranger() const { return stage == Stage::Answering || stage == Stage::Refused; }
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
  void onLinkedFrame(Call &call, Frame frame);
  void onBadFrame(Call &call, const Error &error);

  void beat();
  Error silenceOf(const Call &call) const;
  void limitStrangers();
  void reportRefusal(const Call &call, const std::string &why);
  void noteObstacle(Peer peer, std::string obstacle);
  void fail(Call &call, std::string_view what, Fault fault = Fault::Failure);
  void bringUp(Call &call);
  void hangUp(Call &call);

  std::unique_ptr<GrpcServer> server_;
  ChannelOptions options_;
  std::shared_ptr<Mailbox> mailbox_;
  std::shared_ptr<PayloadPool> pool_ = std::make_shared<PayloadPool>();
  std::map<Peer, Link> links_; ///< The keys never change.
  std::map<GrpcStream *, Call> calls_;
  std::multimap<Clock::time_point, Peer> redials_;
  std::set<std::string> reported_;
  Clock::time_point nextBeat_ = Clock::now();
  int64_t accepted_ = 0;
};

} // namespace shardc::runtime
