#pragma once

#include "ir/core/op_def.h"
#include "runtime/executor/tensor.h"

namespace shardc::runtime {

/// The strides of a row-major tensor, in elements.
Sizes contiguousStrides(llvm::ArrayRef<int64_t> shape);
/// The strides with which a tensor is read when it is broadcast to `rank` dimensions.
Sizes broadcastStrides(llvm::ArrayRef<int64_t> shape, size_t rank);

/// Some of a tensor's elements: `strides` apart, from `offset`. By default, all of them in order.
struct Window {
  const Tensor &tensor;
  Sizes strides = contiguousStrides(tensor.shape);
  int64_t offset = 0;

  /// Every `step`th position on the axis, from `start`.
  Window along(int64_t axis, int64_t start, int64_t step) const;
  Window transposed(llvm::ArrayRef<int64_t> order) const;
};

/// Gives the window that a `slice` reads, or a `slice_grad` writes, in the whole tensor.
inline auto windowOfSlice(const ir::OpView &op) {
  return [axis = op.get<int64_t>("axis"), start = op.get<int64_t>("start"),
          step = op.get<int64_t>("step")](const Tensor &whole) {
    return Window{whole}.along(axis, start, step);
  };
}

} // namespace shardc::runtime
