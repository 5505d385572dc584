#include "runtime/net/listener.h"

#include "runtime/net/link_loop.h"
#include "runtime/net/shared_memory_transport.h"

namespace shardc::runtime {

static Endpoint admissible(const Endpoint &endpoint, const Security &security, Seconds patience) {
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

Listener::Listener(const Endpoint &endpoint, const Security &security, Seconds patience)
    : port_(std::make_unique<BoundPort>(admissible(endpoint, security, patience), security)),
      endpoint_{.address = endpoint.address, .port = port_->tcp.endpoint().port} {}
Listener::Listener(Listener &&) noexcept = default;
Listener::~Listener() = default;

std::unique_ptr<Channel> Listener::open(ChannelOptions options,
                                        const std::map<Peer, Endpoint> &endpoints) && {
  options.security = port_->security;
  const auto memory = options.sharesMemory ? SharedMemory::create(options) : nullptr;
  auto mailbox = std::make_shared<Mailbox>(options.peers, memory ? memory->doorbell()
                                                                 : std::make_shared<Doorbell>());
  auto transport = std::make_unique<SharedMemoryTransport>(
      options.peers, memory, mailbox, [&](FrameReceiver &receiver) {
        return std::make_unique<LinkLoop>(std::move(port_), options, endpoints, mailbox, receiver);
      });
  return makeChannel(std::move(options), std::move(mailbox), std::move(transport));
}

} // namespace shardc::runtime
