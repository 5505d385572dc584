#include "runtime/kernels/cpu/strided_walk.h"

namespace shardc::runtime::cpu {

// Drops axes of size 1, and joins neighbours that every tensor reads as one run.
void StridedWalk::plan(const Sizes &shape, const std::array<Sizes, 3> &strides,
                       const std::array<int64_t, 3> &offset) {
  shape_ = shape;
  offset_ = offset;
  axes_.clear();
  for (size_t index = 0; index < shape.size(); ++index) {
    if (shape[index] == 1)
      continue;
    Axis axis{.size = shape[index],
              .stride = {strides[0][index], strides[1][index], strides[2][index]}};
    const auto continues = [&](int64_t outer, int64_t inner) { return outer == inner * axis.size; };
    if (!axes_.empty() && std::ranges::equal(axes_.back().stride, axis.stride, continues))
      axis.size *= axes_.pop_back_val().size;
    axes_.push_back(axis);
  }
  if (axes_.empty())
    axes_.push_back({.size = 1});
}

void StridedWalk::followSource() {
  auto *const last = axes_.end() - 1;
  auto *const dense =
      std::find_if(axes_.begin(), last, [](const Axis &axis) { return axis.stride[1] == 1; });
  if (dense != last)
    std::rotate(dense, dense + 1, last);
}

void StridedWalk::visitAll(llvm::ArrayRef<Axis> axes, std::array<int64_t, 3> offset, int64_t begin,
                           int64_t end, llvm::function_ref<void(const Block &)> visit) {
  const auto advance = [&](int64_t steps) {
    for (size_t tensor = 0; tensor < offset.size(); ++tensor)
      offset[tensor] += steps * axes.front().stride[tensor];
  };
  advance(begin);
  Block block{.offset = offset};
  if (axes.size() > block.sizes.size()) {
    for (int64_t index = begin; index < end; ++index, advance(1))
      visitAll(axes.drop_front(), offset, 0, axes[1].size, visit);
    return;
  }
  const size_t first = block.sizes.size() - axes.size();
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    block.sizes[first + axis] = axis == 0 ? end - begin : axes[axis].size;
    for (size_t tensor = 0; tensor < offset.size(); ++tensor)
      block.strides[tensor][first + axis] = axes[axis].stride[tensor];
  }
  visit(block);
}

void StridedWalk::run(ThreadPool &pool, llvm::function_ref<void(const Block &)> visit) const {
  const int64_t elements = productOf(shape_), outer = axes_.front().size;
  if (elements > 0)
    pool.split(outer, elements / outer,
               [&](int64_t begin, int64_t end) { visitAll(axes_, offset_, begin, end, visit); });
}

} // namespace shardc::runtime::cpu
