#pragma once

#include "passes/simplify/rewriter.h"

namespace shardc::passes {

/// A value as a rearrangement of the value behind its reshapes and its transpose.
class PermutedView {
public:
  /// The shape may vary on one axis at most. `rank` adds axes of size 1 in front.
  PermutedView(Rewriter &rewriter, ir::ValueId value, size_t rank = 0);

  /// The axes from the outermost in memory to the innermost. An axis of size 1 keeps its position.
  /// One of several runs goes by its varying run, or else by its last.
  ir::Ints memoryOrder() const;
  /// Adds a transpose of the value, composed with the earlier one where that is possible.
  ir::ValueId transposed(const ir::Ints &order) const;

private:
  /// A part of an axis that is evenly spaced in the source. A varying size is a run of its own, and
  /// counts as 2 in the strides, which only give the order.
  struct Run {
    ir::Dim size;
    int64_t stride = 0;

    int64_t span() const { return stride * (size.isStatic() ? size.factor : 2); }
  };
  using Runs = std::vector<Run>;
  using Axes = std::vector<Runs>;

  static Axes contiguous(const ir::Shape &shape);
  /// The axes' runs in this order, with neighbours in memory joined.
  static Runs flattened(const Axes &axes, const ir::Ints &order);
  /// Empty if an axis of the shape would end in the middle of a run's position.
  static std::optional<Axes> regrouped(Runs runs, const ir::Shape &shape);

  Rewriter *rewriter_;
  ir::ValueId value_, source_;
  ir::Shape shape_;
  Axes axes_;
};

/// The elements of `items` in this order, as a transpose takes the sizes of a shape.
template <typename Items> Items permuted(const Items &items, const ir::Ints &order) {
  Items result;
  for (const int64_t index : order)
    result.push_back(items[index]);
  return result;
}

/// The order that undoes `order`.
ir::Ints inverseOf(const ir::Ints &order);

} // namespace shardc::passes
