#pragma once

#include "runtime/kernels/common/strides.h"
#include "runtime/kernels/cuda/ops/gpu_kernels.h"

#include <optional>

namespace shardc::runtime::cuda {

/// An op's element-wise formula.
struct ChosenFormula {
  int32_t index = 0;
  formula::AttributeValues attributes{};
};
/// Empty if the op has none.
std::optional<ChosenFormula> formulaOf(const ir::OpView &op);

/// The ops that MapRows computes.
const ir::OpTable<RowFunction> &rowFunctions();
/// The `epsilon` of such an op, or 0 if it has none.
double epsilonOf(const ir::OpView &op);

/// Puts the innermost axis first, drops those of size 1, and joins those that all `strides` read as
/// one run. Gives the new shape.
Sizes joinAxes(llvm::ArrayRef<int64_t> shape, llvm::MutableArrayRef<Sizes> strides);

Map mapOver(int32_t formulaIndex, llvm::ArrayRef<int64_t> shape, const Window &out,
            llvm::ArrayRef<Window> inputs);
/// From the op's operands, broadcast, to its result.
Map mapOfOperands(int32_t formulaIndex, const GpuCall &call);
Map zeroing(const Tensor &tensor);

} // namespace shardc::runtime::cuda
