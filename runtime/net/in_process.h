#pragma once

#include "runtime/net/channel.h"

#include <memory>

namespace shardc::runtime {

class InProcessRouter;

/// Links channels within one process, so that threads can stand in for a cluster. Payloads change
/// hands without a copy. Channels may outlive the network.
class InProcessNetwork {
public:
  InProcessNetwork();

  /// Thread-safe. Each peer joins each generation of a job once. All peers are in this process, so
  /// neither tokens nor fingerprints are compared.
  std::unique_ptr<Channel> join(ChannelOptions options);

private:
  std::shared_ptr<InProcessRouter> router_;
};

} // namespace shardc::runtime
