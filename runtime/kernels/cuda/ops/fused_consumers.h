#pragma once

#include "runtime/kernels/cuda/ops/gpu_kernels.h"

/// The consumers of a `fuse_producers`. Each function queues one command for the op and its
/// producer. If it returns false, the caller must queue the op's own command.
namespace shardc::runtime::cuda {

/// An `add` of a bias, with the matmul that makes its other operand.
bool fuseBias(const GpuCall &add);

/// A pooling of the call's first operand, with the gather that makes that operand.
bool fuseGather(const GpuCall &call, Pool pool);

} // namespace shardc::runtime::cuda
