#include "tools/driver/planning.h"

#include "ir/support/diagnostics.h"
#include "passes/analysis/id_lists.h"
#include "passes/pipeline.h"
#include "runtime/roles/id_counts.h"
#include "tools/driver/devices.h"
#include "tools/driver/load.h"

#include <unistd.h>

namespace shardc::tools {

static passes::MemoryLimit limitOfThisMachine(const ir::Cluster &cluster,
                                              const PlanningOptions &options) {
  // The rest is for the libraries, the input and the messages.
  constexpr double kUsable = 0.9;
  if (options.rolesHere && cluster.servers > 0)
    throw badInput("--mode auto",
                   "trainers and servers that start apart cannot tell each other's memory")
        .fix("give --memory-per-role, or start every role from a plan of `shardc transpile`");
  const auto usable = [](int64_t bytes) {
    return static_cast<int64_t>(kUsable * static_cast<double>(bytes));
  };
  const int roles = options.rolesHere.value_or(cluster.trainers + cluster.servers);
  const int64_t ofARole = usable(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE)) / roles;
  passes::MemoryLimit limit{
      .bytes = {.trainer = ofARole, .server = ofARole},
      .source = roles == 1 ? "that this machine has"
                           : fmt::format("that this machine has for each of {} roles", roles)};
  // A trainer's parameters have a copy in host memory too.
  if (asksForGpus(options.device)) {
    limit.bytes.trainer = std::min(ofARole, usable(gpuMemoryOfATrainer(options.device)));
    limit.source = "that this machine and its GPUs have for it";
  }
  return limit;
}

static passes::DistinctIdsByTable distinctIdsOf(const ir::Module &model,
                                                const PlanningOptions &options) {
  // Every role must make the same plan, and a server may not see the data.
  if (options.rolesHere && model.cluster.servers > 0)
    return {};
  const Quiet quiet;
  ir::Module plan = model;
  passes::compileForEstimate(plan);
  passes::DistinctIdsByTable ids;
  if (!options.distinctIds.empty()) {
    for (const passes::DistinctIdList &list : passes::idListsOf(plan, options.distinctIds))
      for (const std::string &name : list.tables) {
        const ir::Parameter &table = plan.parameter(name);
        const int64_t all = std::min(list.count * plan.cluster.trainers,
                                     table.isHashed ? ir::kMaxElements : table.rows());
        ids[name] = {.inLocalBatch = static_cast<double>(list.count),
                     .inGlobalBatch = static_cast<double>(all)};
      }
    return ids;
  }
  overrideFiles(plan.job->data.train, options.train);
  try {
    for (const auto &[table, counts] : runtime::countDistinctIds(plan))
      ids[table] = {.inLocalBatch = counts.inLocalBatch, .inGlobalBatch = counts.inGlobalBatch};
  } catch (const Error &error) {
    // Compiling needs no data, and a run reports bad data itself.
    if (error.fault() != Fault::BadInput)
      throw;
  }
  return ids;
}

Planned planTraining(ir::Module model, const ClusterOptions &cluster,
                     const PlanningOptions &options) {
  if (model.cluster.mode != ir::Mode::Auto) {
    passes::compileForTraining(model);
    return acceptPlan(std::move(model), cluster);
  }
  Planned planned{.limit = cluster.memoryPerRole
                               ? passes::MemoryLimit::given(*cluster.memoryPerRole)
                               : limitOfThisMachine(model.cluster, options)};
  const passes::PlacementFacts facts =
      passes::factsThatFit(model, distinctIdsOf(model, options), planned.limit.bytes);
  planned.plan = std::move(model);
  planned.choices = passes::compileForTraining(planned.plan, facts);
  passes::checkFitsMemory(planned.plan, planned.limit, /*wasFitted=*/true);
  return planned;
}

Planned acceptPlan(ir::Module plan, const ClusterOptions &cluster) {
  if (cluster.memoryPerRole)
    passes::checkFitsMemory(plan, passes::MemoryLimit::given(*cluster.memoryPerRole));
  return {.plan = std::move(plan)};
}

} // namespace shardc::tools
