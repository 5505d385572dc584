#pragma once

#include "ir/core/cluster.h"
#include "runtime/channel/channel.h"
#include "runtime/report/results.h"
#include "tests/harness/weights.h"

namespace shardc::test {

struct Outcome {
  Weights weights;
  runtime::RunResult result;
  std::map<runtime::Peer, runtime::Traffic> sent;
};

inline ir::Cluster syncCluster(int trainers, int servers, ir::Layout layout = ir::Layout::Merged) {
  return {.mode = ir::Mode::Sync, .layout = layout, .trainers = trainers, .servers = servers};
}

/// "sync_split_dense"
std::string testNameOf(const ir::Cluster &cluster);

/// Compiles the job, and runs each role as a thread on the in-process channel. Throws the error
/// that was no echo of another.
Outcome train(const std::string &jobFile, const ir::Cluster &cluster = {}, int threads = 1);

} // namespace shardc::test
