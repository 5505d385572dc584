#pragma once

#include "runtime/net/channel.h"
#include "runtime/net/endpoint.h"

#include <map>
#include <memory>

namespace shardc::runtime {

struct BoundPort;

/// A bound port. It comes before the channel, so that every role can bind a free port and only
/// then learn where the others are.
class Listener {
public:
  /// Throws Fault::Failure if the port is taken, or if the host's name has no address after
  /// `patience`. Refuses to listen beyond loopback unless `security` has a token or admits anyone.
  explicit Listener(const Endpoint &endpoint, const Security &security = {}, Seconds patience = {});
  Listener(Listener &&) noexcept;
  ~Listener();

  /// The endpoint, with the port that was actually bound.
  const Endpoint &endpoint() const { return endpoint_; }

  /// Starts linking, in the background. `endpoints` holds at least every peer's. The listener's
  /// security takes the place of that in `options`.
  std::unique_ptr<Channel> open(ChannelOptions options,
                                const std::map<Peer, Endpoint> &endpoints) &&;

private:
  std::unique_ptr<BoundPort> port_;
  Endpoint endpoint_;
};

} // namespace shardc::runtime
