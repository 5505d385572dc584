#include "runtime/net/grpc_channel.h"

#include "ir/support/diagnostics.h"
#include "runtime/net/grpc_link_loop.h"

#include <future>
#include <thread>

namespace shardc::runtime {
namespace {

constexpr std::chrono::seconds kTeardownLimit{2};

class GrpcTransport final : public Transport {
public:
  explicit GrpcTransport(std::unique_ptr<LinkLoop> loop)
      : loop_(std::move(loop)), thread_([loop = loop_.get(), handler = DiagnosticScope::current()] {
          const DiagnosticScope scope(handler);
          loop->run();
        }) {}

  // gRPC cannot cancel a write that is stuck in a stopped peer's full socket. So another thread
  // shuts the loop down, and is detached if that takes long.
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

  void send(Peer to, std::string_view edge, Payload message) override {
    loop_->send(to, edge, std::move(message));
  }
  void post(Peer to, Frame frame) override { loop_->post(to, std::move(frame)); }
  std::optional<Payload> allocate(size_t bytes) override { return loop_->allocate(bytes); }
  std::string describe(Peer peer) const override { return loop_->describe(peer); }
  std::string lastObstacle(Peer peer) const override { return loop_->lastObstacle(peer); }
  std::string host() const override { return loop_->host(); }

private:
  std::unique_ptr<LinkLoop> loop_;
  std::thread thread_;
};

Endpoint admissible(const Endpoint &endpoint, const Security &security, Seconds patience) {
  Endpoint numeric = resolve(endpoint, patience);
  if (!numeric.isLoopback() && security.token.empty() && !security.admitsAnyone)
    throw badInput("",
                   "{} is not a loopback endpoint and the job has no token, so anyone who can "
                   "reach that port could join the job",
                   endpoint.text())
        .fix("set SHARDC_TOKEN to the same secret for every role, or give --no-token if the "
             "network is trusted");
  return numeric;
}

} // namespace

GrpcListener::GrpcListener(const Endpoint &endpoint, const Security &security, Seconds patience)
    : server_(std::make_unique<GrpcServer>(admissible(endpoint, security, patience), security)),
      endpoint_{.address = endpoint.address, .port = server_->endpoint.port} {}
GrpcListener::GrpcListener(GrpcListener &&) noexcept = default;
GrpcListener::~GrpcListener() = default;

std::unique_ptr<Channel> GrpcListener::open(ChannelOptions options,
                                            const std::map<Peer, Endpoint> &endpoints) && {
  options.security = server_->security;
  const auto memory = options.sharesMemory ? SharedMemory::create(options) : nullptr;
  auto mailbox = std::make_shared<Mailbox>(options.peers, memory ? memory->doorbell()
                                                                 : std::make_shared<Doorbell>());
  auto transport = std::make_unique<GrpcTransport>(
      std::make_unique<LinkLoop>(std::move(server_), options, endpoints, mailbox, memory));
  return makeChannel(std::move(options), std::move(mailbox), std::move(transport));
}

} // namespace shardc::runtime
