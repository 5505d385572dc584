#include "tools/driver/launchers.h"

#include "ir/support/error.h"
#include "tools/driver/load.h"

#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>

namespace shardc::tools {

using runtime::Peer;

namespace {

/// The variables of a launcher that numbers its processes. Those that it lacks are empty.
struct RankVariables {
  /// Set by this launcher alone, where others set the same `rank`.
  const char *mark;
  const char *rank, *size, *localRank = "", *localSize = "";
  /// Tells its jobs on one machine apart.
  const char *job = "";
  /// Whether MASTER_ADDR names the machine of rank 0.
  bool hasMaster = false;
};

} // namespace

static constexpr RankVariables torchVariables(const char *mark) {
  return {.mark = mark,
          .rank = "RANK",
          .size = "WORLD_SIZE",
          .localRank = "LOCAL_RANK",
          .localSize = "LOCAL_WORLD_SIZE",
          .job = "MASTER_PORT",
          .hasMaster = true};
}

/// From the inside out: each may run within the later ones, and within Slurm.
constexpr std::array kWithinSlurm{torchVariables("TORCHELASTIC_RUN_ID"),
                                  RankVariables{.mark = "OMPI_COMM_WORLD_RANK",
                                                .rank = "OMPI_COMM_WORLD_RANK",
                                                .size = "OMPI_COMM_WORLD_SIZE",
                                                .localRank = "OMPI_COMM_WORLD_LOCAL_RANK",
                                                .localSize = "OMPI_COMM_WORLD_LOCAL_SIZE",
                                                .job = "PMIX_NAMESPACE"},
                                  // Hydra, the mpiexec of MPICH and Intel MPI.
                                  RankVariables{.mark = "MPI_LOCALNRANKS",
                                                .rank = "PMI_RANK",
                                                .size = "PMI_SIZE",
                                                .localRank = "MPI_LOCALRANKID",
                                                .localSize = "MPI_LOCALNRANKS"},
                                  RankVariables{.mark = "MV2_COMM_WORLD_RANK",
                                                .rank = "MV2_COMM_WORLD_RANK",
                                                .size = "MV2_COMM_WORLD_SIZE",
                                                .localRank = "MV2_COMM_WORLD_LOCAL_RANK",
                                                .localSize = "MV2_COMM_WORLD_LOCAL_SIZE"}};

/// Slurm sets these too, or a batch script exports them alike for all its tasks.
constexpr std::array kAfterSlurm{
    RankVariables{.mark = "PMI_RANK", .rank = "PMI_RANK", .size = "PMI_SIZE"},
    torchVariables("MASTER_ADDR")};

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

static Peer paddleServer(const std::vector<std::string> &endpoints) {
  const std::string own = variable("POD_IP") + ":" + variable("PADDLE_PORT");
  const auto found = std::ranges::find(endpoints, own);
  if (found == endpoints.end())
    throw badInput("POD_IP:PADDLE_PORT", "{} is not among the servers' endpoints, '{}'", own,
                   llvm::join(endpoints, ","))
        .fix("give Paddle's launcher --host with this machine's address as that list has it");
  return Peer::server(static_cast<int>(found - endpoints.begin()));
}

static std::optional<Membership> fromPaddle(TrainOptions &options) {
  const std::string role = variable("TRAINING_ROLE");
  const std::optional<int> trainer = numberIn("PADDLE_TRAINER_ID");
  // Paddle's collective launcher names no role, since all are trainers.
  if (role.empty() && (!trainer || variable("PADDLE_TRAINER_ENDPOINTS").empty()))
    return std::nullopt;
  if (options.network.trainerEndpoints.empty())
    options.network.trainerEndpoints = listIn("PADDLE_TRAINER_ENDPOINTS");
  if (options.network.serverEndpoints.empty())
    options.network.serverEndpoints = listIn("PADDLE_PSERVERS_IP_PORT_LIST");
  if (!options.cluster.trainers)
    options.cluster.trainers = numberIn("PADDLE_TRAINERS_NUM");
  if (role == "PSERVER")
    return Membership{.source = "PADDLE_PORT",
                      .role = paddleServer(options.network.serverEndpoints)};
  if (!role.empty() && role != "TRAINER")
    throw badInput("TRAINING_ROLE", "shardc has no role '{}'", role)
        .fix("set it to TRAINER or PSERVER");
  if (!trainer)
    throw badInput("TRAINING_ROLE", "this is a trainer, but PADDLE_TRAINER_ID does not say which")
        .fix("set PADDLE_TRAINER_ID, or unset TRAINING_ROLE");
  return Membership{.source = "PADDLE_TRAINER_ID", .role = Peer::trainer(*trainer)};
}

/// The launcher's own store is at MASTER_PORT. This port is below those that the system gives out.
static runtime::Endpoint meetingPlace() try {
  const std::string host = variable("MASTER_ADDR");
  const int port = 24000 + numberIn("MASTER_PORT").value_or(0) % 5000;
  const bool needsBrackets = host.find(':') != std::string::npos && !host.starts_with('[');
  return runtime::parseEndpoint(
      fmt::format("{}:{}", needsBrackets ? "[" + host + "]" : host, port));
} catch (const Error &error) {
  throw error.place().empty() ? error.at("MASTER_ADDR").fix("set it to a host, with no port")
                              : error;
}

static std::optional<Membership> fromRanks(llvm::ArrayRef<RankVariables> launchers,
                                           const Source &source, const TrainOptions &options) {
  for (const RankVariables &names : launchers) {
    if (variable(names.mark).empty() || !numberIn(names.rank) ||
        numberIn(names.size).value_or(1) <= 1)
      continue;
    Membership found{.source = names.rank,
                     .rank = numberIn(names.rank).value_or(0),
                     .size = numberIn(names.size),
                     .localRank = numberIn(names.localRank),
                     .localSize = numberIn(names.localSize),
                     .jobId = fmt::format("{} {}", names.rank, variable(names.job))};
    found.isOneMachine = found.localSize == found.size;
    if (found.isOneMachine && variable(names.job).empty() && !listsEndpoints(options.network))
      found.jobId +=
          (std::filesystem::current_path() / pathOf(source) / options.checkpoints.out).string();
    if (names.hasMaster && !variable("MASTER_ADDR").empty() && !listsEndpoints(options.network))
      found.meetingPlace = meetingPlace();
    return found;
  }
  return std::nullopt;
}

static std::optional<Membership> fromSlurm(const TrainOptions &options) {
  const std::optional<int> rank = numberIn("SLURM_PROCID");
  // A batch script has SLURM_PROCID and SLURM_NTASKS too, though it is one process.
  std::optional<int> size = numberIn("SLURM_STEP_NUM_TASKS");
  if (!size && listsEndpoints(options.network))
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

/// PMIx and Cray's PALS give a rank and no count, so only a rank above 0 shows that there are
/// several processes.
static std::optional<Membership> fromBareRank(const TrainOptions &options) {
  if (numberIn("OMPI_COMM_WORLD_SIZE") == 1 || numberIn("SLURM_STEP_NUM_TASKS") == 1)
    return std::nullopt;
  for (const char *name : {"PMIX_RANK", "PALS_RANKID"}) {
    const std::optional<int> rank = numberIn(name);
    if (rank && listsEndpoints(options.network))
      return Membership{.source = name, .rank = *rank};
    if (rank > 0)
      throw badInput(name, "this is one of several processes, and their launcher does not say how "
                           "many there are or where")
          .fix("give every process the same --trainer-endpoints, and --server-endpoints if there "
               "are servers");
  }
  return std::nullopt;
}

static std::optional<Membership> fromKubernetes(const TrainOptions &options) {
  const std::optional<int> rank = numberIn("JOB_COMPLETION_INDEX");
  if (!rank)
    return std::nullopt;
  if (listsEndpoints(options.network))
    return Membership{.source = "JOB_COMPLETION_INDEX", .rank = *rank};
  remark("JOB_COMPLETION_INDEX", "with no endpoint lists, this pod runs a whole job of its own");
  return std::nullopt;
}

std::optional<Membership> fromLauncher(const Source &source, TrainOptions &options) {
  std::optional<Membership> found = fromPaddle(options);
  if (!found)
    found = fromRanks(kWithinSlurm, source, options);
  if (!found)
    found = fromSlurm(options);
  if (!found)
    found = fromRanks(kAfterSlurm, source, options);
  if (!found)
    found = fromBareRank(options);
  return found ? found : fromKubernetes(options);
}

} // namespace shardc::tools
