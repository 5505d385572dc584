#include "passes/simplify/permuted_view.h"

#include "ir/core/axes.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::passes {

using namespace ir;

Ints inverseOf(const Ints &order) {
  Ints inverse(order.size());
  for (const auto [to, from] : llvm::enumerate(order))
    inverse[from] = static_cast<int64_t>(to);
  return inverse;
}

PermutedView::PermutedView(Rewriter &rewriter, ValueId value, size_t rank)
    : rewriter_(&rewriter), value_(value), source_(value), shape_(rewriter.shapeOf(value)) {
  shape_.insert(shape_.begin(), std::max(rank, shape_.size()) - shape_.size(), 1);
  axes_ = contiguous(shape_);
  const Op *transpose = rewriter.makerOf(rewriter.behindReshape(value), "transpose");
  if (transpose == nullptr)
    return;
  const ValueId source = transpose->operands.front();
  const Runs runs = flattened(contiguous(rewriter.shapeOf(source)), transpose->get<Ints>("order"));
  if (std::optional<Axes> axes = regrouped(runs, shape_)) {
    source_ = source;
    axes_ = std::move(*axes);
  }
}

PermutedView::Axes PermutedView::contiguous(const Shape &shape) {
  Axes axes(shape.size());
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;)
    for (const Dim &size : {Dim(shape[axis].factor), Dim(1, shape[axis].symbol)})
      if (size != 1)
        stride = axes[axis].insert(axes[axis].begin(), {.size = size, .stride = stride})->span();
  return axes;
}

PermutedView::Runs PermutedView::flattened(const Axes &axes, const Ints &order) {
  Runs runs;
  for (const int64_t axis : order)
    for (const Run &run : axes[axis]) {
      if (!runs.empty() && runs.back().size.isStatic() && run.size.isStatic() &&
          runs.back().stride == run.span())
        runs.back() = {.size = runs.back().size.factor * run.size.factor, .stride = run.stride};
      else
        runs.push_back(run);
    }
  return runs;
}

std::optional<PermutedView::Axes> PermutedView::regrouped(Runs runs, const Shape &shape) {
  Axes axes;
  auto next = runs.begin();
  for (const Dim &dim : shape) {
    Runs &axis = axes.emplace_back();
    if (!dim.isStatic()) {
      if (next->size.isStatic())
        return std::nullopt;
      axis.push_back(*next++);
    }
    for (int64_t left = dim.factor; left > 1;) {
      const int64_t size = next->size.factor, taken = std::min(size, left);
      if (!next->size.isStatic() || size % taken != 0 || left % taken != 0)
        return std::nullopt;
      axis.push_back({.size = taken, .stride = next->span() / taken});
      left /= taken;
      next->size = size / taken;
      next += taken == size ? 1 : 0;
    }
  }
  return axes;
}

Ints PermutedView::memoryOrder() const {
  Ints order = axesFrom(0, std::ssize(axes_)), moving = order;
  std::erase_if(moving, [&](int64_t axis) { return axes_[axis].empty(); });
  Ints sorted = moving;
  std::ranges::sort(sorted, std::greater(), [&](int64_t axis) {
    const Runs &runs = axes_[axis];
    return (runs.front().size.isStatic() ? runs.back() : runs.front()).stride;
  });
  for (const auto [position, axis] : llvm::zip(moving, sorted))
    order[position] = axis;
  return order;
}

ValueId PermutedView::transposed(const Ints &order) const {
  Rewriter &r = *rewriter_;
  const Runs runs = flattened(axes_, order);
  Ints stored = axesFrom(0, std::ssize(runs));
  std::ranges::sort(stored, std::greater(), [&](int64_t run) { return runs[run].stride; });
  if (std::ranges::is_sorted(stored))
    return r.reshape(source_, permuted(shape_, order));
  if (std::ranges::is_sorted(order))
    return r.reshape(value_, shape_);
  if (source_ == value_ || runs.size() > kMaxRank)
    return r.add("transpose", {r.reshape(value_, shape_)}, {{"order", order}});
  Shape sizes;
  for (const int64_t run : stored)
    sizes.push_back(runs[run].size);
  return r.reshape(r.add("transpose", {r.reshape(source_, sizes)}, {{"order", inverseOf(stored)}}),
                   permuted(shape_, order));
}

} // namespace shardc::passes
