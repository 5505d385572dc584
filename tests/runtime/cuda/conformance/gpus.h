#pragma once

#include "runtime/kernels/cuda/cuda_device.h"
#include "tests/support/harness/devices.h"
#include "tests/support/harness/threaded_cluster.h"

#include <algorithm>

/// The suite knows its back end only through this file. It compares it with the CPU.
namespace shardc::test {

/// Trainers share GPUs where there are too few.
inline std::unique_ptr<runtime::Device> openBackEnd(int trainer = 0) {
  return runtime::makeCudaDevice({.gpu = trainer % runtime::countGpus()});
}

/// Each rank of a collective needs a GPU of its own.
inline int ranksUpTo(int most) { return std::min(most, runtime::countGpus()); }

inline Outcome trainOnBackEnd(const std::string &jobFile, const ir::Cluster &cluster = {}) {
  const TrainersOn backEnd(openBackEnd);
  return train(jobFile, cluster);
}

inline ir::Cluster allreduceOnGpus() { return allreduceCluster(ranksUpTo(3)); }
inline ir::Cluster hybridOnGpus() { return hybridCluster(ranksUpTo(3), 2); }

} // namespace shardc::test
