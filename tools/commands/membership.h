#pragma once

#include "runtime/channel/peer.h"
#include "tools/commands/commands.h"

namespace shardc::tools {

/// That this process is one role of a cluster, whose others something else starts.
struct Membership {
  /// The flag or the variable that says so.
  std::string source;
  /// Empty where a launcher only numbers its processes: servers come first, then trainers.
  std::optional<runtime::Peer> role;
  int rank = 0;
  /// The launcher's number of processes, if it tells.
  std::optional<int> size;
  bool isOneMachine = false;
  std::string jobId = "cluster";
};

/// Asks `--role`, and then the variables of Paddle, Open MPI, Slurm and Kubernetes. Adds to the
/// flags what those say of the cluster.
std::optional<Membership> findMembership(RunFlags &flags);

/// Throws unless the process has a place in this cluster, and the flags list every endpoint. A
/// launcher's processes that all share a machine need no lists: they are filled in.
runtime::Peer placeIn(const ir::Cluster &cluster, const Membership &membership, RunFlags &flags);

/// Of the trainers that have the same host as `self`: how many come before it, and how many in all.
std::pair<int, int> trainersBeside(runtime::Peer self, const RunFlags &flags);

} // namespace shardc::tools
