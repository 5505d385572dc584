#pragma once

#include "runtime/kernels/cuda/ops/gpu_kernels.h"

namespace shardc::runtime::cuda {

/// Some of a tensor's elements, `strides` apart.
struct Window {
  float *data = nullptr;
  Sizes strides;

  static Window whole(const Tensor &tensor);
  Window along(int64_t axis, int64_t start, int64_t step) const;
};

/// Joins the axes that every window reads as one run.
Map mapOver(int32_t formulaIndex, llvm::ArrayRef<int64_t> shape, const Window &out,
            llvm::ArrayRef<Window> inputs);
/// From the op's operands, broadcast, to its result.
Map mapOfOperands(int32_t formulaIndex, const GpuCall &call);
Map zeroing(const Tensor &tensor);

} // namespace shardc::runtime::cuda
