#include "passes/compare_modes.h"

#include "passes/fit_memory.h"
#include "passes/needs.h"
#include "passes/pipeline.h"

#include <algorithm>

namespace shardc::passes {

using namespace ir;

static Cluster clusterFor(Mode mode, const Cluster &size, const Job &job) {
  Cluster cluster{.mode = mode, .trainers = size.trainers};
  if (cluster.needsServers()) {
    cluster.layout = size.layout;
    cluster.servers = size.servers;
  }
  if (mode == Mode::Geo)
    cluster.geoSteps = size.geoSteps > 0 ? size.geoSteps : kDefaultGeoSteps;
  if (mode == Mode::Staged)
    cluster.trainers = std::ranges::max(job.stages, {}, &StageSpec::rank).rank + 1;
  return cluster;
}

static ModeCost tryCluster(Module model, const Cluster &cluster,
                           const std::vector<int64_t> &distinctIds,
                           std::optional<int64_t> memoryPerRole) {
  model.cluster = cluster;
  try {
    compileForEstimate(model);
    if (memoryPerRole)
      checkFitsMemory(model, MemoryLimit::given(*memoryPerRole));
  } catch (const Error &error) {
    if (error.fault() != Fault::BadInput)
      throw;
    return {.cluster = cluster, .refusal = error.cause()};
  }
  return {.cluster = cluster, .cost = costOf(model, distinctIds)};
}

ModeComparison compareModes(const Module &model, const Cluster &cluster,
                            const std::vector<int64_t> &distinctIds,
                            std::optional<int64_t> memoryPerRole) {
  const Job &job = needJob(model);
  Cluster size = cluster;
  // With one trainer, no mode would have any traffic between trainers to show.
  size.trainers = std::max(cluster.trainers, 2);
  size.servers = std::max(cluster.servers, 1);

  Module local = model;
  local.cluster = {};
  compileForEstimate(local);
  ModeComparison comparison{.trainers = size.trainers,
                            .servers = size.servers,
                            .size = modelSizeOf(local),
                            .modes = {{.cost = costOf(local, distinctIds)}}};
  for (const Mode mode : {Mode::Sync, Mode::Allreduce, Mode::Hybrid, Mode::Sharded, Mode::Staged,
                          Mode::Async, Mode::Geo})
    if ((mode != Mode::Staged || !job.stages.empty()) &&
        ((mode != Mode::Hybrid && mode != Mode::Sharded) || comparison.size.hasTables))
      comparison.modes.push_back(
          tryCluster(model, clusterFor(mode, size, job), distinctIds, memoryPerRole));
  comparison.recommendation = recommendMode(comparison.modes, comparison.size);
  return comparison;
}

} // namespace shardc::passes
