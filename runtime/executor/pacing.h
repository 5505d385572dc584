#pragma once

#include "runtime/channel/peer.h"
#include "runtime/state/id_list.h"

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace shardc::runtime {

namespace comm {
class BackgroundSender;
} // namespace comm

/// The weights of a parameter as they were before this trainer changed them. A dense one is row 0.
struct BaseRows {
  IdList rows;
  std::vector<float> weights;
};

/// What ops share between programs when each trainer goes at its own pace.
struct Pacing {
  std::map<std::string, int64_t> tallies;

  /// On a server: the trainer whose message started the program that is running.
  Peer caller;
  /// On a server, for each trainer.
  std::vector<int64_t> pullsAnswered, stepsTaken;

  /// On a trainer.
  std::shared_ptr<comm::BackgroundSender> sender;
  std::map<std::string, BaseRows> bases;
};

} // namespace shardc::runtime
