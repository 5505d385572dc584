#pragma once

#include "runtime/executor/tensor.h"

namespace shardc::runtime {

/// The strides of a row-major tensor, in elements.
Sizes contiguousStrides(llvm::ArrayRef<int64_t> shape);
/// The strides with which a tensor is read when it is broadcast to `rank` dimensions.
Sizes broadcastStrides(llvm::ArrayRef<int64_t> shape, size_t rank);

} // namespace shardc::runtime
