#include "tools/driver/cluster.h"

#include "ir/support/enum_names.h"
#include "ir/support/text.h"
#include "tools/driver/option_checks.h"

#include <algorithm>

namespace shardc::tools {

using namespace ir;

std::string describeCluster(const Cluster &cluster) {
  if (cluster.mode == Mode::Local)
    return "local, one process";
  std::string mode(nameOf(cluster.mode));
  if (cluster.maxStaleness)
    mode += fmt::format(" with a lead of at most {}", counted(*cluster.maxStaleness, "step"));
  if (cluster.geoSteps > 0)
    mode += fmt::format(" with an exchange every {}", counted(cluster.geoSteps, "step"));
  if (cluster.servers == 0)
    return fmt::format("{}, {}", mode, counted(cluster.trainers, "trainer"));
  return fmt::format("{}, {}, {}, {} layout", mode, counted(cluster.trainers, "trainer"),
                     counted(cluster.servers, "server"), nameOf(cluster.layout));
}

static Cluster overridden(Cluster cluster, const ClusterOptions &options) {
  cluster.mode = options.mode.value_or(cluster.mode);
  cluster.layout = options.layout.value_or(cluster.layout);
  cluster.trainers = options.trainers.value_or(cluster.trainers);
  cluster.servers = options.servers.value_or(cluster.servers);
  if (options.maxStaleness)
    cluster.maxStaleness = options.maxStaleness;
  cluster.geoSteps = options.geoSteps.value_or(cluster.geoSteps);
  return cluster;
}

static void needMode(const Cluster &cluster, Mode mode, bool isGiven, std::string_view flag) {
  if (isGiven && cluster.mode != mode)
    throw badInput(flag, "this means nothing in mode {}", nameOf(cluster.mode))
        .fix(fmt::format("leave it out, or give --mode {}", nameOf(mode)));
}

static Mode modeForTrainersAlone(const Job &job) {
  if (!job.stages.empty())
    return Mode::Staged;
  const bool needsServers = std::ranges::any_of(
      job.tables, [](const TableSpec &table) { return table.placement == Placement::Servers; });
  return needsServers ? Mode::Hybrid : Mode::Allreduce;
}

void applyCluster(Module &module, const ClusterOptions &options) {
  checkRanges(options);
  Cluster cluster = overridden(module.cluster, options);
  if (!module.groups.empty() || module.isPlan()) {
    if (cluster != module.cluster)
      throw badInput(module.file, "this was compiled for another cluster: {}",
                     describeCluster(module.cluster))
          .fix("leave out the flags that describe the cluster, or transpile the job again");
    return;
  }
  if (cluster.mode == Mode::Local && !options.mode && options.servers)
    cluster.mode = Mode::Sync;
  else if (cluster.mode == Mode::Local && !options.mode && options.trainers)
    cluster.mode = modeForTrainersAlone(module.job.value_or(Job()));
  needMode(cluster, Mode::Async, options.maxStaleness.has_value(), "--max-staleness");
  needMode(cluster, Mode::Geo, options.geoSteps.has_value(), "--geo-steps");
  if (cluster.mode == Mode::Geo && cluster.geoSteps == 0)
    cluster.geoSteps = kDefaultGeoSteps;
  if (cluster.mode == Mode::Local && cluster != Cluster{})
    throw badInput("", "{} one process, which has no more trainers, no servers and no layout",
                   options.mode ? "mode local is"
                                : "without --servers or --trainers the job runs in")
        .fix("to train on parameter servers, give --servers N, and leave out --mode local");
  if (cluster.needsServers())
    cluster.servers = std::max(cluster.servers, 1);
  else if (cluster.servers > 0 ? !cluster.allowsServers() : cluster.layout != Cluster().layout)
    throw badInput(cluster.servers > 0 ? "--servers" : "--layout", "mode {} has no servers{}",
                   nameOf(cluster.mode), cluster.allowsServers() ? " here" : "")
        .fix(cluster.allowsServers() ? "leave it out, or give --servers N"
                                     : "leave it out, or give --mode sync or --mode hybrid");
  module.cluster = cluster;
}

} // namespace shardc::tools
