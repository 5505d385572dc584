#pragma once

#include "runtime/net/payload.h"
#include "runtime/net/peer.h"
#include "runtime/params/host_memory.h"

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace shardc::runtime {

namespace comm {
class BackgroundSender;
} // namespace comm

/// The weights of a shard's first rows, as they were before this trainer changed them.
struct BaseRows {
  int64_t count = 0;
  GrowingMemory memory{sizeof(float)};

  float *weights() const { return reinterpret_cast<float *>(memory.data()); }
};

/// What ops share between programs when each trainer goes at its own pace.
struct Pacing {
  std::map<std::string, int64_t> tallies;

  /// On a server: the trainer whose message started the program that is running.
  Peer caller;
  /// On a server: messages in which values of that program lie.
  std::vector<Payload> lent;
  /// On a server, for each trainer.
  std::vector<int64_t> pullsAnswered, stepsTaken;

  /// On a trainer.
  std::shared_ptr<comm::BackgroundSender> sender;
  std::map<std::string, BaseRows> bases;
};

} // namespace shardc::runtime
