#include "tools/driver/membership.h"

#include "ir/forms/checksum.h"
#include "ir/support/error.h"
#include "ir/support/text.h"
#include "runtime/net/endpoint.h"
#include "runtime/net/sockets.h"
#include "runtime/roles/topology.h"
#include "tools/driver/launchers.h"
#include "tools/driver/links.h"
#include "tools/driver/load.h"
#include "tools/driver/meeting.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <map>
#include <utility>

namespace shardc::tools {

using runtime::Peer;

bool listsEndpoints(const NetworkOptions &network) {
  return !network.trainerEndpoints.empty() || !network.serverEndpoints.empty();
}

/// The processes that are not servers are trainers.
static void countTrainers(int processes, const NetworkOptions &network, ClusterOptions &cluster) {
  if (cluster.trainers || !network.trainerEndpoints.empty())
    return;
  const bool needsServers = cluster.mode && ir::Cluster{.mode = *cluster.mode}.needsServers();
  const int servers = cluster.servers.value_or(
      std::max(static_cast<int>(network.serverEndpoints.size()), needsServers ? 1 : 0));
  cluster.trainers = std::clamp(processes - servers, 1, ir::kMaxProcessesPerRole);
}

std::optional<Membership> findMembership(const Source &source, TrainOptions &options) {
  if (options.role)
    return Membership{.source = "--index", .role = options.role};
  if (!options.followsLauncher || options.cluster.mode == ir::Mode::Local)
    return std::nullopt;
  std::optional<Membership> found = fromLauncher(source, options);
  if (found && found->size && isUncompiled(source))
    countTrainers(*found->size, options.network, options.cluster);
  return found;
}

/// All of 127.0.0.0/8 is loopback, so each job can have an address to itself, and fixed ports.
static std::vector<std::string> loopbackEndpoints(int count, const std::string &jobId) {
  const uint64_t hash = ir::checksumOf(jobId);
  const std::string host =
      fmt::format("127.{}.{}.{}", 1 + hash % 254, (hash >> 16) % 256, 1 + (hash >> 32) % 254);
  // Below the range from which the system gives out free ports.
  constexpr int kFirstPort = 23000;
  std::vector<std::string> endpoints;
  for (int port = kFirstPort; port < kFirstPort + count; ++port)
    endpoints.push_back(fmt::format("{}:{}", host, port));
  return endpoints;
}

static void fillInEndpoints(const ir::Module &plan, const Membership &membership,
                            NetworkOptions &network) {
  const int count = plan.cluster.servers + plan.cluster.trainers;
  std::vector<std::string> all;
  if (membership.isOneMachine) {
    all = loopbackEndpoints(count, membership.jobId);
  } else if (membership.meetingPlace && membership.rank < count) {
    runtime::ChannelOptions links = linkOptionsFor(network, plan);
    links.jobId = "the meeting of " + membership.jobId;
    all = meetAt(*membership.meetingPlace, membership.rank, count, links);
  }
  for (const auto [rank, endpoint] : llvm::enumerate(all))
    (std::cmp_less(rank, plan.cluster.servers) ? network.serverEndpoints : network.trainerEndpoints)
        .push_back(endpoint);
}

/// mpirun gives the first ranks to its own machine, wherever that is in its list of hosts. So a
/// machine's processes take the endpoints that name it, in order, if there are as many of both.
static int rankByHost(const Membership &membership, const NetworkOptions &network) {
  if (!membership.localRank || membership.localRank >= membership.localSize)
    return membership.rank;
  std::map<std::string, bool> isHere;
  std::vector<int> ranks;
  int rank = 0;
  for (const std::string &text :
       llvm::concat<const std::string>(network.serverEndpoints, network.trainerEndpoints)) {
    const runtime::Endpoint endpoint = runtime::parseEndpoint(text);
    if (!isHere.contains(endpoint.address))
      isHere[endpoint.address] = runtime::isOwnHost(endpoint.address);
    if (isHere[endpoint.address])
      ranks.push_back(rank);
    ++rank;
  }
  return membership.localSize == std::ssize(ranks) ? ranks[*membership.localRank] : membership.rank;
}

Peer placeIn(const ir::Module &plan, const Membership &membership, NetworkOptions &network) {
  const ir::Cluster &cluster = plan.cluster;
  const std::vector<Peer> roles = runtime::rolesOf(cluster);
  const std::string counts = fmt::format("{} and {}", counted(cluster.trainers, "trainer"),
                                         counted(cluster.servers, "server"));
  if (membership.size && *membership.size != std::ssize(roles))
    throw badInput(membership.source, "the launcher started {} processes, but the job has {}",
                   *membership.size, counts)
        .fix(fmt::format("start {}, or change --trainers and --servers", roles.size()));
  if (!listsEndpoints(network))
    fillInEndpoints(plan, membership, network);
  if (std::ssize(network.trainerEndpoints) != cluster.trainers ||
      std::ssize(network.serverEndpoints) != cluster.servers)
    throw badInput(membership.source,
                   "this process is one role of a cluster, and needs the endpoints of its {}",
                   counts)
        .fix(fmt::format("give every role the same --trainer-endpoints{}",
                         cluster.servers > 0 ? " and --server-endpoints" : ""));
  if (membership.role && membership.role->index < cluster.count(membership.role->role))
    return *membership.role;
  if (!membership.role && membership.rank < std::ssize(roles))
    return roles[rankByHost(membership, network)];
  throw badInput(membership.source, "there is no {}: the job has {}",
                 membership.role ? membership.role->name()
                                 : fmt::format("process {}", membership.rank),
                 counts)
      .fix("count from 0, and list an endpoint for each role");
}

Neighbours rolesBeside(Peer self, const NetworkOptions &network) {
  const llvm::ArrayRef<std::string> trainers = network.trainerEndpoints,
                                    servers = network.serverEndpoints;
  const auto hostOf = [](const std::string &text) { return runtime::parseEndpoint(text).address; };
  const bool isTrainer = self.role == ir::Role::Trainer;
  const std::string host = hostOf((isTrainer ? trainers : servers)[self.index]);
  const auto countIn = [&](llvm::ArrayRef<std::string> endpoints) {
    return static_cast<int>(std::ranges::count(endpoints, host, hostOf));
  };
  return {.trainersBefore = countIn(trainers.take_front(isTrainer ? self.index : 0)),
          .trainers = countIn(trainers),
          .servers = countIn(servers)};
}

} // namespace shardc::tools
