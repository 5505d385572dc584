#include "tools/cli/explain/compare_modes.h"

#include "ir/core/placement.h"
#include "ir/support/enum_names.h"
#include "passes/pipeline.h"
#include "runtime/params/shard.h"
#include "runtime/roles/topology.h"
#include "tools/cli/cluster_flags.h"
#include "tools/cli/console.h"
#include "tools/cli/explain/costs.h"
#include "tools/cli/explain/traffic.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <cmath>
#include <tuple>

namespace shardc::tools {

using namespace ir;

/// Beyond this, a copy on every trainer is taken to cost more than any traffic that it saves.
static constexpr int64_t kMostCopiedBytes = int64_t{1} << 30;

namespace {

struct ModeCosts {
  Cluster cluster;
  /// Why the job cannot run so, or empty.
  std::string refusal;
  double bytes = 0, busiestBytes = 0;
  runtime::Peer busiest;
  /// The largest of each role.
  std::map<Role, Footprint> memory;

  std::string_view name() const { return nameOf(cluster.mode); }
};

/// The weights and state of the whole model.
struct ModelSize {
  int64_t dense = 0, tables = 0;
  /// A hashed table with no limit, or empty.
  std::string growing;
  bool hasTables = false;
};

} // namespace

static std::string roundedSize(double bytes) { return byteSize(std::llround(bytes)); }

static ModelSize modelSizeOf(const Module &plan) {
  ModelSize size;
  for (const Parameter &parameter : plan.parameters) {
    const Slice all =
        parameter.isHashed ? Slice{.count = expectedRowsOf(parameter)} : wholeSlice(parameter);
    if (parameter.isHashed)
      size.tables += runtime::HashedRows::bookkeepingBytes(
          parameter, all.count, std::min(all.count, runtime::HashedRows::mostCounters(parameter)));
    (parameter.isTable ? size.tables : size.dense) += runtime::Shard::bytesFor(parameter, all);
    size.hasTables |= parameter.isTable;
    if (parameter.isHashed && parameter.maxRows == 0)
      size.growing = parameter.name;
  }
  return size;
}

static ModeCosts costsOf(const Module &plan, const std::vector<int64_t> &distinctIds) {
  const std::vector<DistinctIdList> lists = idListsOf(plan, distinctIds);
  const StepTraffic traffic = trafficOf(plan, lists);
  ModeCosts costs{.cluster = plan.cluster,
                  .bytes = traffic.total(),
                  .busiestBytes = traffic.loads.at(traffic.busiest()).total(),
                  .busiest = traffic.busiest()};
  const RowsRead read = rowsRead(plan, lists);
  for (const runtime::Peer process : runtime::rolesOf(plan.cluster))
    if (const Footprint own = footprintOf(plan, read, process);
        std::pair(own.grows, own.total()) >=
        std::pair(costs.memory[process.role].grows, costs.memory[process.role].total()))
      costs.memory[process.role] = own;
  return costs;
}

static ModeCosts tryMode(Module job, const ClusterFlags &flags,
                         const std::vector<int64_t> &distinctIds) {
  applyCluster(job, flags);
  try {
    passes::compileForEstimate(job);
  } catch (const Error &error) {
    if (error.fault() != Fault::BadInput)
      throw;
    return {.cluster = job.cluster, .refusal = error.cause()};
  }
  return costsOf(job, distinctIds);
}

static Strings rowOf(const ModeCosts &mode) {
  const auto memory = [&](Role role) -> std::string {
    const auto found = mode.memory.find(role);
    if (found == mode.memory.end())
      return "-";
    return byteSize(found->second.total()) + (found->second.grows ? " and growing" : "");
  };
  return {mode.cluster.mode == Mode::Staged
              ? fmt::format("staged, {}", counted(mode.cluster.trainers, "rank"))
              : std::string(mode.name()),
          roundedSize(mode.bytes),
          mode.bytes == 0
              ? "-"
              : fmt::format("{}, {}", roundedSize(mode.busiestBytes), mode.busiest.name()),
          memory(Role::Trainer),
          memory(Role::Server),
          mode.cluster.trainsApart() ? "depends on timing" : "that of local"};
}

/// Why every trainer should not hold all tables, or empty.
static std::string objectionToCopies(const ModelSize &size) {
  if (!size.growing.empty())
    return fmt::format("every trainer would hold all of '{}', which grows with no limit",
                       size.growing);
  if (size.tables > kMostCopiedBytes)
    return fmt::format("every trainer would hold all {} of the tables", byteSize(size.tables));
  return "";
}

static std::string recommend(std::vector<ModeCosts> modes, const ModelSize &size) {
  std::erase_if(modes, [](const ModeCosts &mode) {
    return !mode.refusal.empty() || mode.cluster.trainsApart() || mode.cluster.mode == Mode::Local;
  });
  const auto drop = [&](Mode mode) {
    return std::erase_if(modes, [&](const ModeCosts &it) { return it.cluster.mode == mode; }) > 0;
  };
  const bool hasStages = drop(Mode::Staged);
  if (modes.empty())
    return fmt::format("{}\n  No mode that deals out the batch can give the answer of local.\n",
                       hasStages ? "staged" : "local");
  if (hasStages && size.dense > kMostCopiedBytes)
    return fmt::format("staged\n  Any other mode puts all {} of dense weights on every trainer.\n",
                       byteSize(size.dense));

  std::string remarks;
  if (const std::string objection = objectionToCopies(size);
      !objection.empty() && modes.size() > 1 && drop(Mode::Allreduce))
    remarks += fmt::format("  In allreduce, {}.\n", objection);
  if (hasStages)
    remarks += "  The dense weights fit on one trainer, and the stages of a chain take turns.\n";
  // Of two that tie, the one with fewer processes.
  std::ranges::sort(modes, {}, [](const ModeCosts &mode) {
    return std::tuple(mode.busiestBytes, mode.cluster.servers, mode.cluster.mode);
  });
  Strings others;
  for (const ModeCosts &mode : llvm::drop_begin(modes))
    others.push_back(fmt::format("{} in {}", roundedSize(mode.busiestBytes), mode.name()));
  return fmt::format(
      "{}\n  It gives the answer of local, and its busiest link carries {} a step{}{}.\n{}",
      modes.front().name(), roundedSize(modes.front().busiestBytes),
      others.empty() ? "" : ", against ", fmt::join(others, " and "), remarks);
}

std::string compareModes(const Module &job, const Cluster &cluster,
                         const std::vector<int64_t> &distinctIds) {
  // One trainer has nothing to share.
  const int trainers = std::max(cluster.trainers, 2), servers = std::max(cluster.servers, 1);
  const auto flagsFor = [&](Mode mode) {
    ClusterFlags flags{.mode = std::string(nameOf(mode)), .trainers = trainers};
    if (Cluster{.mode = mode}.needsServers()) {
      flags.layout = nameOf(cluster.layout);
      flags.servers = servers;
    }
    if (mode == Mode::Geo && cluster.geoSteps > 0)
      flags.geoSteps = cluster.geoSteps;
    if (mode == Mode::Staged)
      flags.trainers = std::ranges::max(job.job->stages, {}, &StageSpec::rank).rank + 1;
    return flags;
  };
  Module local = job;
  passes::compileForEstimate(local);
  const ModelSize size = modelSizeOf(local);
  std::vector<ModeCosts> modes{costsOf(local, distinctIds)};
  for (const Mode mode :
       {Mode::Sync, Mode::Allreduce, Mode::Hybrid, Mode::Staged, Mode::Async, Mode::Geo})
    if ((mode != Mode::Staged || !job.job->stages.empty()) &&
        (mode != Mode::Hybrid || size.hasTables))
      modes.push_back(tryMode(job, flagsFor(mode), distinctIds));

  std::vector<Strings> rows{
      {"mode", "bytes per step", "busiest link", "trainer's memory", "server's memory", "result"}};
  std::string refusals;
  for (const ModeCosts &mode : modes)
    if (mode.refusal.empty())
      rows.push_back(rowOf(mode));
    else
      refusals += fmt::format("  {} cannot run it: {}\n", mode.name(), mode.refusal);
  return fmt::format("modes, with {} and {} where they have any\n{}{}\nrecommended for {}: {}",
                     counted(trainers, "trainer"), counted(servers, "server"), formatTable(rows),
                     refusals, counted(trainers, "trainer"), recommend(modes, size));
}

} // namespace shardc::tools
