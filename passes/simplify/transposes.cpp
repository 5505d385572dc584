#include "ir/core/axes.h"
#include "ir/core/op_def.h"
#include "passes/simplify/permuted_view.h"
#include "passes/simplify/simplify_steps.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::passes {

using namespace ir;

/// Moves the shape's varying axis to the front of `order`.
static Ints batchFirst(Ints order, const Shape &shape) {
  const auto batch = llvm::find_if(order, [&](int64_t axis) { return !shape[axis].isStatic(); });
  if (batch != order.end())
    std::rotate(order.begin(), batch, batch + 1);
  return order;
}

namespace {

/// Runs an op with its axes in another order, and transposes the result back. The transposes of
/// neighbouring ops then cancel.
class TransposeSinker {
public:
  TransposeSinker(Rewriter &rewriter, const Op &op)
      : r_(rewriter), op_(op), shape_(rewriter.shapeOf(op.results.front())) {}

  Rewriter::Replacement run() {
    const auto pairsExamples = [&](ValueId value) { return !product(r_.shapeOf(value)); };
    if (llvm::any_of(llvm::concat<const ValueId>(op_.operands, op_.results), pairsExamples))
      return std::nullopt;
    if (op_.is("reshape"))
      return r_.reshape(op_.operands.front(), shape_);
    if (op_.is("transpose"))
      return view(op_.operands.front()).transposed(op_.get<Ints>("order"));
    if (op_.def->isElementwise || op_.isOneOf({"stop_gradient", "broadcast"}))
      return inOrder(orderFor(shape_));
    if (op_.isOneOf({"slice", "slice_grad"}))
      return inOrder(orderFor(r_.shapeOf(op_.operands.front())));
    if (op_.is("concat"))
      return inOrder(orderFor(shape_));
    if (op_.def->isRowwise)
      return inOrder(withLastInPlace(orderFor(r_.shapeOf(op_.operands.front())), 1));
    if (op_.is("reduce_sum"))
      return sum();
    return op_.is("matmul") ? matmul() : std::nullopt;
  }

private:
  PermutedView view(ValueId value, size_t rank = 0) const { return {r_, value, rank}; }

  /// The order in memory that all operands of this shape have, if any, but with the batch first.
  Ints orderFor(const Shape &shape) const {
    std::optional<Ints> shared;
    for (const ValueId operand : op_.operands) {
      if (r_.shapeOf(operand) != shape)
        continue;
      const Ints own = view(operand).memoryOrder();
      if (shared && own != *shared) {
        shared.reset();
        break;
      }
      shared = own;
    }
    return batchFirst(shared.value_or(axesFrom(0, std::ssize(shape))), shape);
  }

  static Ints withLastInPlace(Ints order, int64_t count) {
    const int64_t first = std::ssize(order) - count;
    std::erase_if(order, [&](int64_t axis) { return axis >= first; });
    llvm::append_range(order, axesFrom(first, first + count));
    return order;
  }

  ValueId restored(ValueId result, const Ints &order) const {
    return view(result).transposed(inverseOf(order));
  }

  Rewriter::Replacement inOrder(const Ints &order) const {
    if (std::ranges::is_sorted(order))
      return std::nullopt;
    Values operands;
    for (const ValueId operand : op_.operands)
      operands.push_back(
          r_.shapeOf(operand).empty() ? operand : view(operand, order.size()).transposed(order));
    Attributes attributes = op_.attributes;
    if (attributes.contains("axis"))
      attributes["axis"] = inverseOf(order)[op_.get<int64_t>("axis")];
    if (attributes.contains("shape"))
      attributes["shape"] = permuted(shape_, order);
    return restored(r_.add(op_.name(), operands, attributes), order);
  }

  Rewriter::Replacement sum() const {
    const ValueId terms = op_.operands.front();
    const Ints order = orderFor(r_.shapeOf(terms));
    if (std::ranges::is_sorted(order))
      return std::nullopt;
    const auto &summed = op_.get<Ints>("axes");
    Ints axes, kept;
    for (const auto [position, axis] : llvm::enumerate(order)) {
      if (llvm::is_contained(summed, axis))
        axes.push_back(static_cast<int64_t>(position));
      else
        kept.push_back(axis - (llvm::lower_bound(summed, axis) - summed.begin()));
    }
    return restored(r_.add("reduce_sum", {view(terms).transposed(order)}, {{"axes", axes}}), kept);
  }

  /// A matmul's operand with its leading axes in `order`, and its last two as they are in memory.
  ValueId matrix(size_t index, Ints order, Attributes &attributes) const {
    const char *flag = index == 0 ? "transpose_a" : "transpose_b";
    const PermutedView operand = view(op_.operands[index]);
    const Ints positions = inverseOf(operand.memoryOrder());
    const Shape shape = r_.shapeOf(op_.operands[index]);
    if (positions.back() < positions.end()[-2] && shape.back() != 1 && shape.end()[-2] != 1) {
      std::swap(order.back(), order.end()[-2]);
      attributes[flag] = int64_t{op_.get<int64_t>(flag) == 0};
    }
    return operand.transposed(order);
  }

  Rewriter::Replacement matmul() const {
    const ValueId a = op_.operands.front();
    const Shape left = r_.shapeOf(a);
    const bool sharesB = left.size() > r_.shapeOf(op_.operands.back()).size();
    Attributes attributes = op_.attributes;
    const Ints order = sharesB
                           ? withLastInPlace(batchFirst(view(a).memoryOrder(), left), 1)
                           : withLastInPlace(batchFirst(axesFrom(0, std::ssize(left)), left), 2);
    const Values operands{sharesB ? view(a).transposed(order) : matrix(0, order, attributes),
                          matrix(1, sharesB ? Ints{0, 1} : order, attributes)};
    return restored(r_.add("matmul", operands, attributes), order);
  }

  Rewriter &r_;
  const Op &op_;
  Shape shape_;
};

} // namespace

void sinkTransposes(const Module &module, Program &program) {
  Rewriter rewriter(module, program);
  rewriter.run([&](const Op &op) { return TransposeSinker(rewriter, op).run(); });
}

} // namespace shardc::passes
