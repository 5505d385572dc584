#include "tools/commands/membership.h"

#include "ir/forms/checksum.h"
#include "ir/import/model.h"
#include "ir/support/error.h"
#include "ir/support/text.h"
#include "runtime/channel/endpoint.h"
#include "runtime/roles/topology.h"

#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <cstdlib>

namespace shardc::tools {

using runtime::Peer;

/// Empty if it is not set.
static std::string variable(const char *name) {
  const char *value = std::getenv(name);
  return value == nullptr ? "" : value;
}

static std::optional<int> numberIn(const char *name) {
  const std::string text = variable(name);
  int number = 0;
  if (text.empty())
    return std::nullopt;
  if (llvm::StringRef(text).getAsInteger(10, number) || number < 0)
    throw badInput(name, "this variable needs a whole number, but has '{}'", text)
        .fix("correct or unset it, or give --role and --index");
  return number;
}

static std::vector<std::string> listIn(const char *name) {
  const std::string text = variable(name);
  std::vector<std::string> items;
  for (const llvm::StringRef item : llvm::split(text, ','))
    if (!item.trim().empty())
      items.push_back(item.trim().str());
  return items;
}

static bool listsEndpoints(const RunFlags &flags) {
  return !flags.trainerEndpoints.empty() || !flags.serverEndpoints.empty();
}

static std::optional<Membership> fromFlags(const RunFlags &flags) {
  if (flags.role.has_value() != flags.index.has_value())
    throw badInput(flags.role ? "--role" : "--index", "this needs {} too",
                   flags.role ? "--index" : "--role")
        .fix("give both, as in --role trainer --index 0");
  if (!flags.role)
    return std::nullopt;
  if (*flags.role != "trainer" && *flags.role != "server")
    throw badInput("--role", "unknown role '{}'", *flags.role)
        .fix(suggest(*flags.role, {"trainer", "server"}));
  return Membership{.source = "--index",
                    .role = *flags.role == "server" ? Peer::server(*flags.index)
                                                    : Peer::trainer(*flags.index)};
}

static Peer paddleServer(const std::vector<std::string> &endpoints) {
  const std::string own = variable("POD_IP") + ":" + variable("PADDLE_PORT");
  const auto found = std::ranges::find(endpoints, own);
  if (found == endpoints.end())
    throw badInput("POD_IP:PADDLE_PORT", "{} is not among the servers' endpoints, '{}'", own,
                   llvm::join(endpoints, ","))
        .fix("give Paddle's launcher --host with this machine's address as that list has it");
  return Peer::server(static_cast<int>(found - endpoints.begin()));
}

static std::optional<Membership> fromPaddle(RunFlags &flags) {
  const std::string role = variable("TRAINING_ROLE");
  const std::optional<int> trainer = numberIn("PADDLE_TRAINER_ID");
  // Paddle's collective launcher names no role, since all are trainers.
  if (role.empty() && (!trainer || variable("PADDLE_TRAINER_ENDPOINTS").empty()))
    return std::nullopt;
  if (flags.trainerEndpoints.empty())
    flags.trainerEndpoints = listIn("PADDLE_TRAINER_ENDPOINTS");
  if (flags.serverEndpoints.empty())
    flags.serverEndpoints = listIn("PADDLE_PSERVERS_IP_PORT_LIST");
  if (!flags.cluster.trainers)
    flags.cluster.trainers = numberIn("PADDLE_TRAINERS_NUM");
  if (role == "PSERVER")
    return Membership{.source = "PADDLE_PORT", .role = paddleServer(flags.serverEndpoints)};
  if (!role.empty() && role != "TRAINER")
    throw badInput("TRAINING_ROLE", "shardc has no role '{}'", role)
        .fix("set it to TRAINER or PSERVER");
  if (!trainer)
    throw badInput("TRAINING_ROLE", "this is a trainer, but PADDLE_TRAINER_ID does not say which")
        .fix("set PADDLE_TRAINER_ID, or unset TRAINING_ROLE");
  return Membership{.source = "PADDLE_TRAINER_ID", .role = Peer::trainer(*trainer)};
}

static std::optional<Membership> fromOpenMpi() {
  const std::optional<int> rank = numberIn("OMPI_COMM_WORLD_RANK"),
                           size = numberIn("OMPI_COMM_WORLD_SIZE");
  if (!rank || size.value_or(1) <= 1)
    return std::nullopt;
  return Membership{.source = "OMPI_COMM_WORLD_RANK",
                    .rank = *rank,
                    .size = size,
                    .isOneMachine = numberIn("OMPI_COMM_WORLD_LOCAL_SIZE") == size,
                    .jobId = "mpirun " + variable("PMIX_NAMESPACE")};
}

static std::optional<Membership> fromSlurm(const RunFlags &flags) {
  const std::optional<int> rank = numberIn("SLURM_PROCID");
  // A batch script has SLURM_PROCID and SLURM_NTASKS too, though it is one process.
  std::optional<int> size = numberIn("SLURM_STEP_NUM_TASKS");
  if (!size && listsEndpoints(flags))
    size = numberIn("SLURM_NTASKS");
  if (!rank || size.value_or(1) <= 1)
    return std::nullopt;
  return Membership{
      .source = "SLURM_PROCID",
      .rank = *rank,
      .size = size,
      .isOneMachine = numberIn("SLURM_STEP_NUM_NODES") == 1,
      .jobId = fmt::format("slurm {}.{}", variable("SLURM_JOB_ID"), variable("SLURM_STEP_ID"))};
}

static std::optional<Membership> fromKubernetes(const RunFlags &flags) {
  const std::optional<int> rank = numberIn("JOB_COMPLETION_INDEX");
  if (!rank)
    return std::nullopt;
  if (listsEndpoints(flags))
    return Membership{.source = "JOB_COMPLETION_INDEX", .rank = *rank};
  remark("JOB_COMPLETION_INDEX", "with no endpoint lists, this pod runs a whole job of its own");
  return std::nullopt;
}

/// The processes that are not servers are trainers. A plan has its own counts.
static void countTrainers(int processes, RunFlags &flags) {
  ClusterFlags &cluster = flags.cluster;
  if (cluster.trainers || !flags.trainerEndpoints.empty() ||
      ir::sniffFile(flags.file) != ir::FileKind::Other)
    return;
  const bool needsServers =
      cluster.mode &&
      ir::Cluster{.mode = parseEnum<ir::Mode>(*cluster.mode, "mode", "--mode")}.needsServers();
  const int servers = cluster.servers.value_or(
      std::max(static_cast<int>(flags.serverEndpoints.size()), needsServers ? 1 : 0));
  cluster.trainers = std::clamp(processes - servers, 1, ir::kMaxProcessesPerRole);
}

std::optional<Membership> findMembership(RunFlags &flags) {
  std::optional<Membership> found = fromFlags(flags);
  if (found || flags.cluster.mode == nameOf(ir::Mode::Local))
    return found;
  // From the inside out: each of these launchers may run within the ones after it.
  found = fromPaddle(flags);
  if (!found)
    found = fromOpenMpi();
  if (!found)
    found = fromSlurm(flags);
  if (!found)
    found = fromKubernetes(flags);
  if (found && found->size)
    countTrainers(*found->size, flags);
  return found;
}

/// All of 127.0.0.0/8 is loopback, so each job can have an address to itself, and fixed ports.
static void listLoopbackEndpoints(const ir::Cluster &cluster, const std::string &jobId,
                                  RunFlags &flags) {
  const uint64_t hash = ir::checksumOf(jobId);
  const std::string host =
      fmt::format("127.{}.{}.{}", 1 + hash % 254, (hash >> 16) % 256, 1 + (hash >> 32) % 254);
  // Below the range from which the system gives out free ports.
  int port = 23000;
  for (const Peer role : runtime::rolesOf(cluster))
    (role.role == ir::Role::Server ? flags.serverEndpoints : flags.trainerEndpoints)
        .push_back(fmt::format("{}:{}", host, port++));
}

Peer placeIn(const ir::Cluster &cluster, const Membership &membership, RunFlags &flags) {
  const std::vector<Peer> roles = runtime::rolesOf(cluster);
  const std::string counts = fmt::format("{} and {}", counted(cluster.trainers, "trainer"),
                                         counted(cluster.servers, "server"));
  if (membership.size && *membership.size != std::ssize(roles))
    throw badInput(membership.source, "the launcher started {} processes, but the job has {}",
                   *membership.size, counts)
        .fix(fmt::format("start {}, or change --trainers and --servers", roles.size()));
  if (membership.isOneMachine && !listsEndpoints(flags))
    listLoopbackEndpoints(cluster, membership.jobId, flags);
  if (std::ssize(flags.trainerEndpoints) != cluster.trainers ||
      std::ssize(flags.serverEndpoints) != cluster.servers)
    throw badInput(membership.source,
                   "this process is one role of a cluster, and needs the endpoints of its {}",
                   counts)
        .fix(fmt::format("give every role the same --trainer-endpoints{}",
                         cluster.servers > 0 ? " and --server-endpoints" : ""));
  if (membership.role && membership.role->index < cluster.count(membership.role->role))
    return *membership.role;
  if (!membership.role && membership.rank < std::ssize(roles))
    return roles[membership.rank];
  throw badInput(membership.source, "there is no {}: the job has {}",
                 membership.role ? membership.role->name()
                                 : fmt::format("process {}", membership.rank),
                 counts)
      .fix("count from 0, and list an endpoint for each role");
}

std::pair<int, int> trainersBeside(Peer self, const RunFlags &flags) {
  const std::vector<std::string> &trainers = flags.trainerEndpoints;
  const bool isTrainer = self.role == ir::Role::Trainer;
  const std::string host =
      runtime::parseEndpoint((isTrainer ? trainers : flags.serverEndpoints)[self.index]).address;
  const auto countAmongFirst = [&](size_t count) {
    return static_cast<int>(std::ranges::count(
        llvm::ArrayRef(trainers).take_front(count), host,
        [](const std::string &text) { return runtime::parseEndpoint(text).address; }));
  };
  return {countAmongFirst(isTrainer ? self.index : 0), countAmongFirst(trainers.size())};
}

} // namespace shardc::tools
