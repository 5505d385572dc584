#pragma once

#include "runtime/executor/device.h"
#include "tools/commands/commands.h"

#include <memory>

namespace shardc::tools {

/// The cluster's flags, with a trainer for each of `--devices`. Throws if the two disagree.
ClusterFlags withDevices(ClusterFlags cluster, const DeviceFlags &flags);

/// Call it in the role's own process: a GPU's state does not survive a fork. `localRank` counts the
/// trainers on this machine. Servers always compute on the CPU.
std::unique_ptr<runtime::Device> openDevice(const DeviceFlags &flags, ir::Role role, int localRank,
                                            int threads);

/// `--threads`, or else the cores shared out among the trainers.
int threadsFor(std::optional<int> flag, const ir::Cluster &cluster);

} // namespace shardc::tools
