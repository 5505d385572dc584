#pragma once

#include "runtime/executor/device.h"
#include "tools/cli/commands.h"

#include <memory>

namespace shardc::tools {

/// The cluster's flags, with a trainer for each of `--devices`. Throws if the two disagree.
ClusterFlags withDevices(ClusterFlags cluster, const DeviceFlags &flags);

/// Call it in the role's own process: a GPU's state does not survive a fork. `localRank` counts the
/// trainers on this machine. Servers always compute on the CPU.
std::unique_ptr<runtime::Device> openDevice(const DeviceFlags &flags, ir::Role role, int localRank,
                                            int threads);

struct Cores {
  /// Those to which the process is bound.
  int own = 1;
  /// Those of its machine, container or allocation, which the trainers there share.
  int shared = 1;
};

Cores coresOfThisProcess();

/// The default for one of a machine's trainers: the cores to which a launcher has bound it, but no
/// more than its share of all.
int threadsAmong(int trainers, Cores cores);

/// For a process that starts all trainers itself: `--threads`, or else a share of its own cores.
int threadsFor(std::optional<int> flag, const ir::Cluster &cluster);

} // namespace shardc::tools
