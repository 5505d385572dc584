#pragma once

#include "ir/core/module.h"
#include "runtime/net/endpoint.h"
#include "runtime/net/peer.h"
#include "tools/driver/options.h"

namespace shardc::tools {

/// Says that this process is one role of a cluster, whose other roles something else starts.
struct Membership {
  /// The flag or the variable that says so.
  std::string source;
  /// Empty where a launcher only numbers its processes: servers come first, then trainers.
  std::optional<runtime::Peer> role;
  int rank = 0;
  /// The launcher's number of processes, if it tells.
  std::optional<int> size;
  /// The rank and the number of the launcher's processes on this machine.
  std::optional<int> localRank, localSize;
  bool isOneMachine = false;
  /// Where the processes can learn each other's endpoints, if the launcher names such a machine.
  std::optional<runtime::Endpoint> meetingPlace;
  std::string jobId = "cluster";
};

bool listsEndpoints(const NetworkOptions &network);

/// Asks `options.role`, and then the launchers' variables. Adds to the options what those say of
/// the cluster.
std::optional<Membership> findMembership(const Source &source, TrainOptions &options);

/// Throws unless the process has a place in this cluster, and `network` lists every endpoint. A
/// launcher's processes that share a machine or a meeting place need no lists: they are filled in.
runtime::Peer placeIn(const ir::Module &plan, const Membership &membership,
                      NetworkOptions &network);

/// The roles on the host of `self`, which is one of them.
struct Neighbours {
  int trainersBefore = 0, trainers = 0, servers = 0;
};
Neighbours rolesBeside(runtime::Peer self, const NetworkOptions &network);

} // namespace shardc::tools
