#include "tools/driver/meeting.h"

#include "ir/support/error.h"
#include "runtime/net/listener.h"
#include "runtime/net/sockets.h"

#include <llvm/ADT/StringExtras.h>

namespace shardc::tools {

using runtime::Peer;

static void tell(runtime::Channel &channel, Peer to, const std::string &text) {
  runtime::Payload payload = channel.allocate(text.size());
  text.copy(reinterpret_cast<char *>(payload.data()), text.size());
  channel.send(to, "meeting", std::move(payload));
}

/// Gives the endpoints of all processes, with commas between them.
static std::string swapOwnEndpoint(runtime::Channel &channel, const runtime::ChannelOptions &links,
                                   std::string list) {
  if (links.self.index != 0) {
    tell(channel, links.peers.front(), list);
    return std::string(channel.receive(links.peers.front(), "meeting").text());
  }
  for (const Peer peer : links.peers)
    list += fmt::format(",{}", channel.receive(peer, "meeting").text());
  for (const Peer peer : links.peers)
    tell(channel, peer, list);
  return list;
}

std::vector<std::string> meetAt(const runtime::Endpoint &place, int rank, int size,
                                runtime::ChannelOptions links) try {
  // A channel knows only roles, so here the process of rank N is trainer N.
  links.self = Peer::trainer(rank);
  links.sharesMemory = links.usesUcx = false;
  const runtime::Endpoint host = resolve(place, links.startupTimeout.value_or(links.timeout));
  std::map<Peer, runtime::Endpoint> endpoints;
  for (int other = 0; other < size; ++other)
    if ((other == 0) != (rank == 0)) {
      links.peers.push_back(Peer::trainer(other));
      endpoints[links.peers.back()] = rank == 0 ? runtime::Endpoint{} : host;
    }

  runtime::Listener listener(rank == 0 ? host : reserveEndpointFacing(host), links.security);
  const auto channel = std::move(listener).open(links, endpoints);
  channel->connect();
  const std::string list = swapOwnEndpoint(*channel, links, reserveEndpointFacing(host).text());
  channel->close();
  std::vector<std::string> all;
  for (const llvm::StringRef text : llvm::split(list, ','))
    all.push_back(text.str());
  return all;
} catch (const Error &error) {
  throw error.note("MASTER_ADDR",
                   fmt::format("the launcher's processes meet at {}, each as the trainer of its "
                               "RANK, unless the flags list their endpoints",
                               place.text()));
}

} // namespace shardc::tools
