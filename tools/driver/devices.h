#pragma once

#include "runtime/executor/device.h"
#include "tools/driver/options.h"

#include <memory>

namespace shardc::tools {

/// `--devices` alone is enough to ask for GPUs. Throws if the options contradict each other.
bool asksForGpus(const DeviceOptions &options);

/// The cluster's options, with a trainer for each of `--devices`. Throws if the two disagree.
ClusterOptions withDevices(ClusterOptions cluster, const DeviceOptions &options);

/// `localRank` counts the trainers on this machine. Servers always compute on the CPU.
std::unique_ptr<runtime::Device> openDevice(const DeviceOptions &options, ir::Role role,
                                            int localRank, int threads);

struct Cores {
  /// The cores to which the process is bound.
  int own = 1;
  /// The cores of its machine, container or allocation, which the trainers there share.
  int shared = 1;
};

Cores coresOfThisProcess();

/// The default for one of a machine's trainers: the cores to which a launcher has bound it, but no
/// more than an equal part of all.
int threadsAmong(int trainers, Cores cores);

struct Threads {
  int computing = 1, inputWorkers = 0;
};

/// The options, or else the defaults. `machine` counts only the roles that share the cores, and
/// `inputShare` is what `inputShareOf` gives.
Threads threadsOf(ir::Role role, const DeviceOptions &options, const ir::Cluster &machine,
                  Cores cores, double inputShare);
/// For a process that starts all roles itself, on its own cores.
Threads threadsFor(ir::Role role, const DeviceOptions &options, const ir::Module &plan);

/// The bytes of GPU memory for each trainer on this machine.
int64_t gpuMemoryOfATrainer(const DeviceOptions &options);

} // namespace shardc::tools
