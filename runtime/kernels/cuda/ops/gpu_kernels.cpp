#include "runtime/kernels/cuda/ops/gpu_kernels.h"

namespace shardc::runtime::cuda {

void GpuCall::produce(const Command &command, size_t result) const {
  if (const auto found = fused_.find(op().op.results[result]); found != fused_.end())
    *found->second = command;
  else
    queue.add(command);
}

const Command *GpuCall::producerOf(size_t operand) const {
  const auto found = fused_.find(op().op.operands[operand]);
  return found == fused_.end() ? nullptr : found->second.get();
}

const GpuKernels &allGpuKernels() {
  static const GpuKernels all = [] {
    GpuKernels kernels;
    for (const auto family : {copyOps, elementwiseOps, lookupOps, lossOps, matmulOps, optimizerOps,
                              segmentOps, shapeOps, stateOps})
      kernels.merge(family());
    return kernels;
  }();
  return all;
}

} // namespace shardc::runtime::cuda
