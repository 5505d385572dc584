#pragma once

#include "runtime/executor/device.h"
#include "runtime/executor/offload.h"
#include "runtime/kernels/cuda/gpu_shard.h"

namespace shardc::runtime::cuda {

/// What the programs on one GPU share.
struct Gpu {
  Device &device;
  Queue &queue;
  GpuShards &shards;
};

std::unique_ptr<Offload> makeOffload(const Gpu &gpu, const ir::Program &program,
                                     const CommKernelState &state, Workspace &workspace);

} // namespace shardc::runtime::cuda
