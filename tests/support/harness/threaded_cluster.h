#pragma once

#include "ir/core/module.h"
#include "runtime/metrics/results.h"
#include "tests/support/harness/channel_tap.h"
#include "tests/support/harness/weights.h"

namespace shardc::test {

struct Outcome {
  Weights weights;
  runtime::RunResult result;
  std::map<runtime::Peer, runtime::Traffic> sent;
  /// By edge, how often any trainer started a collective or a send.
  std::map<std::string, int> collectiveCalls;
};

inline ir::Cluster syncCluster(int trainers, int servers, ir::Layout layout = ir::Layout::Merged) {
  return {.mode = ir::Mode::Sync, .layout = layout, .trainers = trainers, .servers = servers};
}

inline ir::Cluster asyncCluster(int trainers, int servers, std::optional<int> maxStaleness = {}) {
  return {.mode = ir::Mode::Async,
          .trainers = trainers,
          .servers = servers,
          .maxStaleness = maxStaleness};
}

inline ir::Cluster geoCluster(int trainers, int servers, int steps) {
  return {.mode = ir::Mode::Geo, .trainers = trainers, .servers = servers, .geoSteps = steps};
}

inline ir::Cluster allreduceCluster(int trainers) {
  return {.mode = ir::Mode::Allreduce, .trainers = trainers};
}

inline ir::Cluster hybridCluster(int trainers, int servers) {
  return {.mode = ir::Mode::Hybrid, .trainers = trainers, .servers = servers};
}

inline ir::Cluster shardedCluster(int trainers) {
  return {.mode = ir::Mode::Sharded, .trainers = trainers};
}

ir::Module compile(const std::string &jobFile, const ir::Cluster &cluster);

/// "sync_split_dense"
std::string testNameOf(const ir::Cluster &cluster);

/// Compiles the job, and runs each role as a thread on the in-process channel. Throws the error
/// that was no echo of another. `tap` may hook into each role's channel before it starts.
Outcome train(const std::string &jobFile, const ir::Cluster &cluster = {}, int threads = 1,
              const std::function<void(runtime::Peer, ChannelTap &)> &tap = {});
Outcome trainPlan(const ir::Module &plan, int threads = 1,
                  const std::function<void(runtime::Peer, ChannelTap &)> &tap = {});

/// What --out and --init-from name. A run goes on from any checkpoint in `out`.
struct RunFolders {
  std::string out, initFrom;
};
Outcome trainIn(const RunFolders &folders, const std::string &jobFile,
                const ir::Cluster &cluster = {});

} // namespace shardc::test
