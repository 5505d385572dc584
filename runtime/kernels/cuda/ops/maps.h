#pragma once

#include "runtime/kernels/common/strides.h"
#include "runtime/kernels/cuda/ops/gpu_kernels.h"

namespace shardc::runtime::cuda {

/// Joins the axes that every window reads as one run.
Map mapOver(int32_t formulaIndex, llvm::ArrayRef<int64_t> shape, const Window &out,
            llvm::ArrayRef<Window> inputs);
/// From the op's operands, broadcast, to its result.
Map mapOfOperands(int32_t formulaIndex, const GpuCall &call);
Map zeroing(const Tensor &tensor);

} // namespace shardc::runtime::cuda
