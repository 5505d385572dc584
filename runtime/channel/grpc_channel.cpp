#include "runtime/channel/grpc_channel.h"

#include "runtime/channel/grpc_stream.h"
#include "runtime/channel/mailbox.h"

#include <future>
#include <thread>

namespace shardc::runtime {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kRedialDelay{100};
constexpr std::chrono::seconds kTeardownLimit{2};

/// Makes each link, by dialling or by accepting, and feeds the mailbox from it. All but post() runs
/// on the thread that calls run().
class LinkLoop {
public:
  LinkLoop(std::unique_ptr<GrpcServer> server, ChannelOptions options,
           const std::map<Peer, Endpoint> &endpoints, std::shared_ptr<Mailbox> mailbox)
      : server_(std::move(server)), options_(std::move(options)), mailbox_(std::move(mailbox)) {
    for (const Peer peer : options_.peers) {
      if (!endpoints.contains(peer))
        throw internalError("{} has no endpoint for {}", options_.self.name(), peer.name());
      links_[peer].endpoint = endpoints.at(peer);
    }
    acceptNext();
    for (const Peer peer : options_.peers)
      if (peer < options_.self)
        dial(peer);
  }

  /// Returns once stop() has been called and every stream is gone.
  void run() {
    while (!calls_.empty()) {
      void *tag = nullptr;
      bool succeeded = false;
      if (server_->queue->AsyncNext(&tag, &succeeded, nextRedial()) ==
          grpc::CompletionQueue::GOT_EVENT)
        handle(*static_cast<GrpcStream::Tag *>(tag), succeeded);
      for (; !redials_.empty() && redials_.front().first <= Clock::now(); redials_.pop_front())
        dial(redials_.front().second);
    }
  }

  /// Any thread. The loop learns of it when the call that it is waiting to accept fails.
  void stop() { server_->shutDown(); }

  void post(Peer to, Frame frame) {
    Link &link = links_.at(to);
    const std::scoped_lock lock(link.mutex);
    if (link.stream != nullptr)
      link.stream->send(std::move(frame));
    else if (!link.wasUp)
      link.held.push_back(std::move(frame));
  }

  std::string describe(Peer peer) const {
    return fmt::format("{} at {}", peer.name(), links_.at(peer).endpoint.text());
  }

private:
  struct Link {
    Endpoint endpoint;
    std::mutex mutex;
    GrpcStream *stream = nullptr; ///< While the link is up.
    bool wasUp = false;
    std::vector<Frame> held;
  };

  enum class Stage : uint8_t { AwaitingHello, AwaitingWelcome, Refused, Linked };

  struct Call {
    std::unique_ptr<GrpcStream> stream;
    Stage stage;
    Peer peer; ///< Known while awaiting a welcome, and once linked.
  };

  void add(Call call) {
    GrpcStream *key = call.stream.get();
    calls_.emplace(key, std::move(call));
  }

  void acceptNext() {
    if (!isStopping_)
      add({.stream = GrpcStream::accept(*server_), .stage = Stage::AwaitingHello});
  }

  void dial(Peer peer) {
    add({.stream = GrpcStream::dial(*server_, links_.at(peer).endpoint),
         .stage = Stage::AwaitingWelcome,
         .peer = peer});
  }

  gpr_timespec nextRedial() const {
    if (redials_.empty())
      return gpr_inf_future(GPR_CLOCK_MONOTONIC);
    const auto left = std::chrono::nanoseconds(redials_.front().first - Clock::now());
    return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                        gpr_time_from_nanos(left.count(), GPR_TIMESPAN));
  }

  void handle(GrpcStream::Tag tag, bool succeeded) {
    Call &call = calls_.at(tag.stream);
    try {
      std::optional<Frame> frame = tag.stream->complete(tag.step, succeeded);
      // A failed write ends nothing: the peer's last words may still be waiting to be read.
      if (tag.step != GrpcStream::Step::Write && !tag.stream->isHungUp()) {
        if (tag.step == GrpcStream::Step::Open)
          onOpen(call, succeeded);
        if (!succeeded)
          onBroken(call);
        else if (frame)
          onFrame(call, std::move(*frame));
        if (!tag.stream->isHungUp())
          tag.stream->read();
      }
    } catch (const Error &error) {
      onBadFrame(call, error);
    }
    if (tag.stream->isFinished())
      calls_.erase(tag.stream);
  }

  void onOpen(Call &call, bool succeeded) {
    if (call.stage == Stage::AwaitingWelcome) {
      if (succeeded)
        call.stream->send(makeHello(options_, call.peer));
    } else if (succeeded) {
      acceptNext();
    } else {
      isStopping_ = true;
      redials_.clear();
      for (auto &[stream, other] : calls_)
        hangUp(other);
    }
  }

  void onBroken(Call &call) {
    if (call.stage == Stage::AwaitingWelcome && !isStopping_)
      redials_.emplace_back(Clock::now() + kRedialDelay, call.peer);
    hangUp(call);
  }

  void onFrame(Call &call, Frame frame) {
    if (call.stage == Stage::Linked) {
      const bool endsLink = frame.endsLink();
      if (std::optional<Frame> reply = mailbox_->deliver(call.peer, std::move(frame)))
        call.stream->send(std::move(*reply));
      if (endsLink)
        hangUp(call);
    } else if (call.stage == Stage::AwaitingHello) {
      call.peer = checkHello(frame, options_);
      if (links_.at(call.peer).wasUp)
        throw failure("", "it has met {} already", call.peer.name());
      call.stream->send({.kind = FrameKind::Welcome});
      bringUp(call);
    } else if (call.stage == Stage::AwaitingWelcome && frame.kind == FrameKind::Welcome) {
      bringUp(call);
    } else if (call.stage == Stage::AwaitingWelcome && frame.kind == FrameKind::Refusal) {
      fail(call, fmt::format("turned {} away: {}", options_.self.name(), frame.label));
    } else {
      throw failure("", "a frame came out of turn");
    }
  }

  void onBadFrame(Call &call, const Error &error) {
    if (call.stage == Stage::AwaitingHello) {
      // Hanging up could cut the reason off, so leave that to the caller.
      call.stage = Stage::Refused;
      call.stream->send({.kind = FrameKind::Refusal, .label = error.cause()});
      call.stream->read();
    } else if (call.stage == Stage::Refused) {
      hangUp(call);
    } else {
      fail(call, fmt::format("sent what {} cannot take: {}", options_.self.name(), error.cause()));
    }
  }

  void fail(Call &call, std::string_view what) {
    mailbox_->linkFailed(
        call.peer, failure("", "{} {}", describe(call.peer), what)
                       .fix("give every role the same shardc, job and endpoints, and give each "
                            "job ports of its own"));
    hangUp(call);
  }

  void bringUp(Call &call) {
    call.stage = Stage::Linked;
    call.stream->acceptMessages(pool_);
    Link &link = links_.at(call.peer);
    const std::scoped_lock lock(link.mutex);
    link.stream = call.stream.get();
    link.wasUp = true;
    for (Frame &frame : std::exchange(link.held, {}))
      link.stream->send(std::move(frame));
    mailbox_->linkUp(call.peer);
  }

  void hangUp(Call &call) {
    call.stream->hangUp();
    if (call.stage != Stage::Linked)
      return;
    Link &link = links_.at(call.peer);
    const std::scoped_lock lock(link.mutex);
    link.stream = nullptr;
    mailbox_->linkDown(call.peer);
  }

  std::unique_ptr<GrpcServer> server_;
  ChannelOptions options_;
  std::shared_ptr<Mailbox> mailbox_;
  std::shared_ptr<PayloadPool> pool_ = std::make_shared<PayloadPool>();
  std::map<Peer, Link> links_; ///< The keys never change.
  std::map<GrpcStream *, Call> calls_;
  std::deque<std::pair<Clock::time_point, Peer>> redials_;
  bool isStopping_ = false;
};

class GrpcTransport final : public Transport {
public:
  explicit GrpcTransport(std::unique_ptr<LinkLoop> loop)
      : loop_(std::move(loop)), thread_([loop = loop_.get()] { loop->run(); }) {}

  // gRPC cannot cancel a write that is stuck in a stopped peer's full socket. So another thread
  // winds up, and is left to it if that takes long.
  ~GrpcTransport() override {
    std::promise<void> done;
    const std::future<void> isDone = done.get_future();
    std::thread closer(
        [loop = std::move(loop_), thread = std::move(thread_), done = std::move(done)]() mutable {
          loop->stop();
          thread.join();
          loop.reset();
          done.set_value();
        });
    if (isDone.wait_for(kTeardownLimit) == std::future_status::ready)
      closer.join();
    else
      closer.detach();
  }

  void post(Peer to, Frame frame) override { loop_->post(to, std::move(frame)); }
  std::string describe(Peer peer) const override { return loop_->describe(peer); }

private:
  std::unique_ptr<LinkLoop> loop_;
  std::thread thread_;
};

} // namespace

GrpcListener::GrpcListener(const Endpoint &endpoint, const Security &)
    : server_(std::make_unique<GrpcServer>(endpoint)), endpoint_(server_->endpoint) {}
GrpcListener::GrpcListener(GrpcListener &&) noexcept = default;
GrpcListener::~GrpcListener() = default;

std::unique_ptr<Channel> GrpcListener::open(ChannelOptions options,
                                            const std::map<Peer, Endpoint> &endpoints) && {
  auto mailbox = std::make_shared<Mailbox>(options.peers);
  auto transport = std::make_unique<GrpcTransport>(
      std::make_unique<LinkLoop>(std::move(server_), options, endpoints, mailbox));
  return makeChannel(std::move(options), std::move(mailbox), std::move(transport));
}

} // namespace shardc::runtime
