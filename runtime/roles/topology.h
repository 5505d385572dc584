#pragma once

#include "runtime/net/peer.h"

#include <vector>

namespace shardc::runtime {

/// The trainer that reports progress and results, and commits checkpoints.
inline const Peer kChief = Peer::trainer(0);

std::vector<Peer> rolesOf(const ir::Cluster &cluster);

/// A role's number as users see it, in ports and in a trace's tracks: trainers first, then servers.
int numberOf(const ir::Cluster &cluster, Peer role);

/// Every trainer talks to every server, and every process to the first of its own role.
std::vector<Peer> peersOf(const ir::Cluster &cluster, Peer self);

} // namespace shardc::runtime
