#include "runtime/kernels/common/strides.h"

namespace shardc::runtime {

Sizes contiguousStrides(llvm::ArrayRef<int64_t> shape) {
  Sizes strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;)
    strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

Sizes broadcastStrides(llvm::ArrayRef<int64_t> shape, size_t rank) {
  Sizes strides = contiguousStrides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis)
    if (shape[axis] == 1)
      strides[axis] = 0;
  strides.insert(strides.begin(), rank - shape.size(), 0);
  return strides;
}

Window Window::along(int64_t axis, int64_t start, int64_t step) const {
  Window window = *this;
  window.offset += start * strides[axis];
  window.strides[axis] *= step;
  return window;
}

Window Window::transposed(llvm::ArrayRef<int64_t> order) const {
  Window window = *this;
  std::ranges::transform(order, window.strides.begin(),
                         [&](int64_t axis) { return strides[axis]; });
  return window;
}

} // namespace shardc::runtime
