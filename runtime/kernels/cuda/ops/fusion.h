#pragma once

#include "runtime/kernels/cuda/ops/gpu_kernels.h"

/// Each of these folds an op into a command that the queue still holds, or returns false.
namespace shardc::runtime::cuda {

/// An `add` of a row to the matrix product before it.
bool fuseBias(const GpuCall &add);
/// A pooling of the call's first operand, with the gather that makes that operand.
bool fuseGather(const GpuCall &call, Pool pool);
/// An update of a table, with the segment sum that makes the call's operand `gradient`.
bool fuseSegmentSum(const GpuCall &call, size_t gradient, UpdateRows update);

} // namespace shardc::runtime::cuda
