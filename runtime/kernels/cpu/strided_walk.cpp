#include "runtime/kernels/cpu/strided_walk.h"

namespace shardc::runtime::cpu {

namespace {

struct Axis {
  int64_t size = 1;
  Tile::PerTensor stride{};
};
using Axes = llvm::SmallVector<Axis, ir::kMaxRank>;

} // namespace

/// Drops axes of size 1, and joins neighbours that every tensor reads as one run.
static Axes joinAxes(llvm::ArrayRef<int64_t> shape, const std::array<Sizes, 3> &strides) {
  Axes axes;
  for (size_t index = 0; index < shape.size(); ++index) {
    if (shape[index] == 1)
      continue;
    Axis axis{.size = shape[index],
              .stride = {strides[0][index], strides[1][index], strides[2][index]}};
    const auto continues = [&](int64_t outer, int64_t inner) { return outer == inner * axis.size; };
    if (!axes.empty() && std::ranges::equal(axes.back().stride, axis.stride, continues))
      axis.size *= axes.pop_back_val().size;
    axes.push_back(axis);
  }
  if (axes.empty())
    axes.emplace_back();
  return axes;
}

static Tile::PerTensor advanced(Tile::PerTensor offset, const Axis &axis, int64_t steps) {
  for (size_t tensor = 0; tensor < offset.size(); ++tensor)
    offset[tensor] += steps * axis.stride[tensor];
  return offset;
}

static void visitTiles(llvm::ArrayRef<Axis> axes, const Tile::PerTensor &offset,
                       llvm::function_ref<void(const Tile &)> visit) {
  if (axes.size() > 2) {
    for (int64_t index = 0; index < axes.front().size; ++index)
      visitTiles(axes.drop_front(), advanced(offset, axes.front(), index), visit);
    return;
  }
  const Axis rows = axes.size() == 2 ? axes.front() : Axis{};
  visit({.rows = rows.size,
         .columns = axes.back().size,
         .offset = offset,
         .rowStride = rows.stride,
         .columnStride = axes.back().stride});
}

void walk(ThreadPool &pool, llvm::ArrayRef<int64_t> shape, const std::array<Sizes, 3> &strides,
          llvm::function_ref<void(const Tile &)> visit) {
  const int64_t elements = productOf(shape);
  if (elements == 0)
    return;
  const Axes axes = joinAxes(shape, strides);
  const Axis &outer = axes.front();
  pool.split(outer.size, elements / outer.size, [&](int64_t begin, int64_t end) {
    Axes part = axes;
    part.front().size = end - begin;
    visitTiles(part, advanced({}, outer, begin), visit);
  });
}

} // namespace shardc::runtime::cpu
