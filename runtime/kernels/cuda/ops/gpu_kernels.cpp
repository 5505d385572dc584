#include "runtime/kernels/cuda/ops/gpu_kernels.h"

namespace shardc::runtime::cuda {

void GpuCall::produce(const Command &command, size_t result) const {
  if (const auto found = fused_.find(op().op.results[result]); found != fused_.end())
    *found->second = command;
  else
    queue.add(command);
}

void GpuCall::produce(const PendingSums &sums) const {
  if (const auto found = fused_.find(op().op.results.front()); found != fused_.end())
    *found->second = sums;
  else
    queue.add(StoreSums{prepareSums(queue, sums.into(result().f32(), sums.table.width))});
}

const GpuKernels &allGpuKernels() {
  static const GpuKernels all = [] {
    GpuKernels kernels;
    for (const auto family : {copyOps, elementwiseOps, keyOps, lookupOps, lossOps, matmulOps,
                              optimizerOps, segmentOps, shapeOps, stateOps, tileOps})
      kernels.merge(family());
    return kernels;
  }();
  return all;
}

} // namespace shardc::runtime::cuda
