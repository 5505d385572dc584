#include "runtime/roles/control.h"

#include "runtime/kernels/comm/message.h"

namespace shardc::runtime {

static bool belongsTo(control::Party party, Peer peer) {
  return peer != kChief && (party == control::Party::All ||
                            (party == control::Party::Servers) == (peer.role == ir::Role::Server));
}

void Control::checkEnds(std::string_view edge, control::Party party, Peer chief, Peer member) {
  if (chief != kChief || !belongsTo(party, member))
    throw internalError("{} cannot travel that way between {} and {}", edge, chief.name(),
                        member.name());
}

std::vector<Peer> Control::membersOf(control::Party party) const {
  std::vector<Peer> members = rolesOf(cluster_);
  std::erase_if(members, [party](Peer peer) { return !belongsTo(party, peer); });
  return members;
}

void Control::post(Peer to, std::string_view edge, std::string_view bytes) const {
  sendText(channel_, to, edge, bytes);
}

} // namespace shardc::runtime
