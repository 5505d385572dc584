#include "runtime/kernels/cuda/ops/gpu_kernels.h"

namespace shardc::runtime::cuda {

const GpuKernels &allGpuKernels() {
  static const GpuKernels all = [] {
    GpuKernels kernels;
    for (const auto family : {elementwiseOps, lookupOps, lossOps, matmulOps, optimizerOps,
                              segmentOps, shapeOps, stateOps})
      kernels.merge(family());
    return kernels;
  }();
  return all;
}

} // namespace shardc::runtime::cuda
