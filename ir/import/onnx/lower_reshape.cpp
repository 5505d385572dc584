// Ops that keep or repeat all of a tensor's elements, in another shape.
#include "ir/import/onnx/lowering.h"

#include <llvm/ADT/STLExtras.h>

#include <numeric>

namespace shardc::ir::onnx {

static int64_t countBatchAxes(const Shape &shape) {
  return llvm::count_if(shape, [](const Dim &dim) { return !dim.isStatic(); });
}

static Shape resolveTarget(const NodeContext &c, const Shape &from) {
  return resolveTarget(c, from, c.sizes(1), c.get<int64_t>("allowzero", 0) == 0);
}

/// In an export with a fixed batch, the batch is a plain number in the target. It is put back on
/// the axis that keeps each element with its example.
static Shape resolveFixedBatchTarget(const NodeContext &c, int64_t batch) {
  Shape exported = c.shape(0);
  const auto batchAxis = llvm::find_if(exported, [](const Dim &dim) { return !dim.isStatic(); });
  const int64_t outside = staticProduct(Shape(exported.begin(), batchAxis));
  *batchAxis = batchAxis->factor * batch;

  Shape target = resolveTarget(c, exported);
  int64_t before = 1;
  for (Dim &dim : target) {
    if (before == outside && dim.factor % batch == 0) {
      dim = Dim(dim.factor / batch, kBatchSymbol);
      return target;
    }
    before *= dim.factor;
  }
  throw c.error("turns {} into {}, which has no axis for the batch", ir::toString(c.shape(0)),
                ir::toString(target));
}

static Operands lowerReshape(const NodeContext &c) {
  const std::vector<Size> &sizes = c.sizes(1);
  if (c.fixedBatch && countBatchAxes(c.shape(0)) == 1 && std::ranges::all_of(sizes, &Size::isFixed))
    return {c.reshaped(resolveFixedBatchTarget(c, *c.fixedBatch))};
  return {c.reshaped(resolveTarget(c, c.shape(0)))};
}

static Operands lowerFlatten(const NodeContext &c) {
  const Shape shape = c.shape(0);
  const int64_t rank = std::ssize(shape), given = c.get<int64_t>("axis", 1);
  const int64_t axis = given == rank ? rank : c.axis(given, rank);
  return {c.reshaped(mergeAxes(c, mergeAxes(c, shape, axis, rank), 0, axis))};
}

static Operands lowerSqueeze(const NodeContext &c) {
  const Shape shape = c.shape(0);
  const Ints axes = c.axes(c.intsFrom(1, "axes").value_or(Ints{}), std::ssize(shape));
  // PyTorch leaves an axis alone unless its size is 1, but its exporters write the Squeeze anyway.
  const auto isLeftAlone = [&](const Dim &dim) {
    return c.model.producer == "pytorch" && (dim != Dim::batch() || c.fixedBatch != 1);
  };
  Shape kept;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const bool isOne = shape[axis] == Dim(1);
    const bool isListed = llvm::is_contained(axes, axis);
    if (isListed && !isOne && !isLeftAlone(shape[axis]))
      throw c.error("drops axis {} of {}, whose size is not 1", axis, ir::toString(shape));
    if (!isOne || (!isListed && !axes.empty()))
      kept.push_back(shape[axis]);
  }
  return {c.reshaped(kept)};
}

static Operands lowerUnsqueeze(const NodeContext &c) {
  Shape shape = c.shape(0);
  const Ints given = c.require(c.intsFrom(1, "axes"), "axes");
  Ints axes = c.axes(given, std::ssize(shape) + std::ssize(given));
  std::ranges::sort(axes);
  for (const int64_t axis : axes)
    shape.insert(shape.begin() + axis, Dim(1));
  return {c.reshaped(shape)};
}

static Operands lowerTranspose(const NodeContext &c) {
  const int64_t rank = std::ssize(c.shape(0));
  Ints reversed(rank);
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  const Ints order = c.axes(c.get("perm", reversed), rank);
  return {c.term(0).transposed(order)};
}

/// Broadcasts `operand`, of shape `from`, with the shape that the input `index` lists.
static Operand expand(const NodeContext &c, const Operand &operand, const Shape &from,
                      size_t index) {
  Shape target;
  for (const Size &size : c.sizes(index))
    target.push_back(c.dim(size));
  // An export with a fixed batch has that number where the batch belongs.
  if (c.fixedBatch && *c.fixedBatch > 1 && !target.empty() && target[0] == Dim(*c.fixedBatch)) {
    Shape batched = target;
    batched[0] = Dim::batch();
    const bool isShapeArithmetic = std::holds_alternative<KnownInts>(operand) && target.size() == 1;
    if (!isShapeArithmetic && broadcastShapes(from, batched))
      target = batched;
  }
  const std::optional<Shape> shape = broadcastShapes(from, target);
  if (!shape)
    throw c.error("cannot broadcast {} with {}", ir::toString(from), ir::toString(target));
  return Term(c, operand).broadcast(*shape);
}

static Operands lowerExpand(const NodeContext &c) { return {expand(c, c.input(0), c.shape(0), 1)}; }

static Operands lowerConstantOfShape(const NodeContext &c) {
  const auto *given = c.find<Tensor>("value");
  Literal element = given != nullptr ? c.loader.load(*given, c.describe()) : Literal::scalar(0);
  if (staticProduct(element.type.shape) != 1)
    throw c.error("needs one value, but has {}", ir::toString(element.type.shape));
  element.type.shape.clear();
  return {expand(c, constantOperand(c.builder, element), {}, 0)};
}

Lowerings reshapeLowerings() {
  return {
      {.type = "Reshape", .lower = lowerReshape, .maxInputs = 2, .attributes = {"allowzero"}},
      {.type = "Flatten", .lower = lowerFlatten, .attributes = {"axis"}},
      {.type = "Squeeze", .lower = lowerSqueeze, .maxInputs = 2, .attributes = {"axes"}},
      {.type = "Unsqueeze", .lower = lowerUnsqueeze, .maxInputs = 2, .attributes = {"axes"}},
      {.type = "Transpose", .lower = lowerTranspose, .attributes = {"perm"}},
      {.type = "Expand", .lower = lowerExpand, .maxInputs = 2},
      {.type = "ConstantOfShape", .lower = lowerConstantOfShape, .attributes = {"value"}},
  };
}

} // namespace shardc::ir::onnx
