// Ops that give constants and sizes, choose by them, and change a tensor's type.
#include "ir/import/onnx/integer_draws.h"
#include "ir/import/onnx/lowering.h"
#include "ir/import/onnx/torch_call.h"

#include <algorithm>

namespace shardc::ir::onnx {

static Operands lowerIdentity(const NodeContext &c) {
  if (isDetach(c.node) && c.isFloat(0))
    return {c.builder.add("stop_gradient", {c.value(0)})};
  if (c.has(0) && c.sequences.contains(c.node.inputs.front()))
    c.sequences[c.node.outputs.front()] = c.sequences.at(c.node.inputs.front());
  return {c.input(0)};
}

static Operands lowerConstant(const NodeContext &c) {
  const Tensor tensor = c.require(constantOf(c.node), "value");
  return {constantOperand(c.builder, c.loader.load(tensor, c.describe()))};
}

static Size sizeOfAxis(const NodeContext &c, const Dim &dim) {
  if (!dim.isStatic() && dim.symbol != kBatchSymbol)
    throw c.error("measures a flat list, whose size depends on the data")
        .fix("feed the list padded to a fixed length, with `max_length` under [data.inputs]");
  return Size::of(dim);
}

static Operands lowerShape(const NodeContext &c) {
  const Shape shape = c.shape(0);
  const int64_t rank = std::ssize(shape);
  const auto clamped = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  std::vector<Size> sizes;
  const int64_t end = clamped(c.get("end", rank));
  for (int64_t axis = clamped(c.get<int64_t>("start", 0)); axis < end; ++axis)
    sizes.push_back(sizeOfAxis(c, shape[axis]));
  return {KnownInts::list(std::move(sizes))};
}

static Operands lowerSize(const NodeContext &c) {
  const std::optional<Dim> elements = product(c.shape(0));
  if (!elements)
    throw c.error("cannot count the elements of {}", ir::toString(c.shape(0)));
  return {KnownInts{.values = {sizeOfAxis(c, *elements)}}};
}

Term converted(const Term &x, ElementType to) {
  if (to == ElementType::Bool)
    return (x.isBoolean() ? x : isZero(isZero(x))).integers();
  // Exporters widen on their way through some formulas. Ids would not survive being narrowed.
  const bool fitsFloat = x.isFloat() || x.known() != nullptr || x.isBoolean();
  if (to == ElementType::Float32 || (to == ElementType::Float64 && fitsFloat))
    return x.floats();
  if (bitsOf(to) > 0)
    return x.integers();
  throw x.node()
      .error("turns {} into {}, which shardc does not compute with",
             x.isFloat() ? "floats" : "integers", toString(to))
      .fix("compute in float32, int64 and bool");
}

static Operands lowerCast(const NodeContext &c) {
  return {converted(drawnIntegers(c).value_or(c.term(0)), elementTypeOf(c.require<int64_t>("to")))};
}

static Operands lowerCastLike(const NodeContext &c) {
  if (!c.has(1))
    throw c.error("lacks its input number 2");
  return {converted(drawnIntegers(c).value_or(c.term(0)), c.types.typeOf(c.node.inputs[1]))};
}

static Operands lowerIf(const NodeContext &c) {
  const std::optional<double> condition = c.number(0);
  if (!condition)
    throw c.error("has a condition that depends on the data")
        .fix("compute both branches, and choose with torch.where");
  const char *name = *condition != 0 ? "then_branch" : "else_branch";
  const Graph *branch = c.node.findSubgraph(name);
  if (branch == nullptr)
    throw c.error("lacks its '{}'", name);
  return c.inlineGraph(*branch);
}

Lowerings constantLowerings() {
  return {
      {.type = "Constant",
       .lower = lowerConstant,
       .maxInputs = 0,
       .attributes = {"value", "value_float", "value_floats", "value_int", "value_ints"}},
      {.type = "Identity", .lower = lowerIdentity},
      {.type = "Shape", .lower = lowerShape, .attributes = {"start", "end"}},
      {.type = "Size", .lower = lowerSize},
      // `saturate` concerns 8-bit floats only.
      {.type = "Cast", .lower = lowerCast, .attributes = {"to", "saturate"}},
      {.type = "CastLike", .lower = lowerCastLike, .maxInputs = 2, .attributes = {"saturate"}},
      {.type = "If",
       .lower = lowerIf,
       .attributes = {"else_branch", "then_branch"},
       .onlyFolds = true},
  };
}

} // namespace shardc::ir::onnx
