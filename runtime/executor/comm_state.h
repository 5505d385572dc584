#pragma once

#include "runtime/net/channel.h"

#include <cstdint>
#include <memory>
#include <vector>

namespace shardc::runtime {

class Collective;
namespace comm {
class BackgroundSender;
} // namespace comm

/// What communication kernels keep between programs. No other kernel can reach it.
struct CommState {
  /// The channel's deadline, which a collective gets too.
  Seconds timeout = ChannelOptions().timeout;
  /// Set by the startup program, if the plan needs one.
  std::shared_ptr<Collective> collective;
  /// On a trainer that queues its pushes.
  std::shared_ptr<comm::BackgroundSender> sender;

  /// On a server: the trainer whose message started the running program.
  Peer caller;
  /// On a server: the messages that hold values of the running program.
  std::vector<Payload> lent;
  /// On a server: counts for each trainer.
  std::vector<int64_t> pullsAnswered, stepsTaken;
};

} // namespace shardc::runtime
