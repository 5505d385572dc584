#include "runtime/roles/topology.h"

namespace shardc::runtime {

std::vector<Peer> rolesOf(const ir::Cluster &cluster) {
  std::vector<Peer> roles;
  for (const ir::Role role : {ir::Role::Server, ir::Role::Trainer})
    for (int index = 0; index < cluster.count(role); ++index)
      roles.push_back({.role = role, .index = index});
  return roles;
}

int numberOf(const ir::Cluster &cluster, Peer role) {
  return role.index + (role.role == ir::Role::Server ? cluster.trainers : 0);
}

std::vector<Peer> peersOf(const ir::Cluster &cluster, Peer self) {
  std::vector<Peer> peers = rolesOf(cluster);
  std::erase_if(peers, [&](Peer other) {
    return other.role == self.role && (other.index == 0) == (self.index == 0);
  });
  return peers;
}

} // namespace shardc::runtime
