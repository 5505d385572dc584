#pragma once

#include "runtime/channel/channel.h"
#include "runtime/channel/endpoint.h"

#include <map>
#include <memory>

namespace shardc::runtime {

struct GrpcServer;

/// A bound port. It comes before the channel, so that every role can bind a free port and only
/// then learn where the others are.
class GrpcListener {
public:
  /// Throws Fault::Failure if the port is taken.
  explicit GrpcListener(const Endpoint &endpoint, const Security &security = {});
  GrpcListener(GrpcListener &&) noexcept;
  ~GrpcListener();

  /// With the port that was bound.
  const Endpoint &endpoint() const { return endpoint_; }

  /// Starts linking, in the background. `endpoints` holds at least every peer's.
  std::unique_ptr<Channel> open(ChannelOptions options,
                                const std::map<Peer, Endpoint> &endpoints) &&;

private:
  std::unique_ptr<GrpcServer> server_;
  Endpoint endpoint_;
};

} // namespace shardc::runtime
