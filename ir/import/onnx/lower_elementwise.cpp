#include "ir/import/onnx/inputs.h"
#include "ir/import/onnx/lowering.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include <cmath>

namespace shardc::ir::onnx {

static Shape broadcastShape(const NodeContext &c, size_t inputs) {
  Shape shape;
  for (size_t index = 0; index < inputs; ++index) {
    std::optional<Shape> joint = broadcastShapes(shape, c.shape(index));
    if (!joint)
      throw c.error("cannot broadcast {} with {}", ir::toString(shape),
                    ir::toString(c.shape(index)));
    shape = std::move(*joint);
  }
  return shape;
}

static bool canFold(const NodeContext &c, size_t inputs) {
  for (size_t index = 0; index < inputs; ++index)
    if (c.known(index) == nullptr)
      return false;
  return isSmall(broadcastShape(c, inputs));
}

static KnownInts fold(const NodeContext &c, SizeRule rule) {
  return fold(c, rule, *c.known(0), *c.known(1), broadcastShape(c, 2));
}

/// For the ops that we name as ONNX does, in lower case.
static Operand addNamesake(const NodeContext &c, Values operands) {
  return c.builder.add(llvm::StringRef(c.node.type).lower(), std::move(operands));
}

static Operands lowerUnary(const NodeContext &c) { return {addNamesake(c, {c.value(0)})}; }

template <SizeRule Rule> static Operands lowerBinary(const NodeContext &c) {
  return {canFold(c, 2) ? fold(c, Rule) : addNamesake(c, {c.value(0), c.value(1)})};
}

static Operands lowerDiv(const NodeContext &c) {
  // An export with a fixed batch leaves x.size(0) behind as a number like any other.
  if (c.fixedBatch && *c.fixedBatch > 1 && c.isFloat(1) &&
      c.number(1) == static_cast<double>(*c.fixedBatch))
    warn(c.model.file,
         fmt::format("{} divides by {}, the batch size at export, and will do so for any batch\n"
                     "fix: if it should divide by the batch size, {}",
                     c.describe(), *c.fixedBatch, kDynamicBatchAdvice));
  return lowerBinary<divide>(c);
}

static Operands lowerNeg(const NodeContext &c) {
  if (c.isFloat(0))
    return lowerUnary(c);
  const Operand zero = KnownInts{.values = {Size{}}};
  const NodeContext difference(c.builder, c, c.node, {&zero, &c.input(0)});
  if (canFold(difference, 2))
    return {fold(difference, subtract)};
  return {c.builder.add("sub", {c.valueOf(zero), c.value(0)})};
}

static ValueId power(Builder &builder, ValueId base, int exponent) {
  if (exponent == 0)
    return builder.broadcast(builder.scalar(1), builder.shapeOf(base));
  if (exponent < 0)
    return builder.add("div", {builder.scalar(1), power(builder, base, -exponent)});
  if (exponent == 1)
    return base;
  const ValueId root = power(builder, base, exponent / 2);
  const ValueId square = builder.add("mul", {root, root});
  return exponent % 2 == 0 ? square : builder.add("mul", {square, base});
}

static Operands lowerPow(const NodeContext &c) {
  constexpr double kMaxExponent = 16;
  const double exponent = c.number(1).value_or(NAN);
  const bool isWhole = std::abs(exponent) <= kMaxExponent && exponent == std::trunc(exponent);
  if (!c.isFloat(0) || (!isWhole && exponent != 0.5))
    throw c
        .error("needs a float base, and one constant exponent that is 0.5 or a whole number "
               "from -{0} to {0}",
               kMaxExponent)
        .fix("write the power as (x.log() * y).exp()");
  const ValueId result = isWhole ? power(c.builder, c.value(0), static_cast<int>(exponent))
                                 : c.builder.add("sqrt", {c.value(0)});
  return {c.builder.reshape(result, broadcastShape(c, 2))};
}

static void requireFoldable(const NodeContext &c, size_t inputs) {
  if (!canFold(c, inputs))
    throw c.error("is supported only on integers that follow from constants and shapes")
        .fix("rewrite that part of the model with the ops that docs/onnx.md lists");
}

static Operands lowerEqual(const NodeContext &c) {
  requireFoldable(c, 2);
  return {fold(c, equal)};
}

static Operands lowerWhere(const NodeContext &c) {
  requireFoldable(c, 3);
  KnownInts result{.shape = broadcastShape(c, 3)};
  const auto stretched = [&](size_t index) { return c.known(index)->stretchedTo(result.shape); };
  const std::vector<Size> conditions = stretched(0), ifTrue = stretched(1), ifFalse = stretched(2);
  for (const auto [condition, a, b] : llvm::zip(conditions, ifTrue, ifFalse))
    result.values.push_back(condition == Size{} ? b : a);
  return {result};
}

Lowerings elementwiseLowerings() {
  return {
      {.type = "Add", .lower = lowerBinary<add>, .maxInputs = 2},
      {.type = "Sub", .lower = lowerBinary<subtract>, .maxInputs = 2},
      {.type = "Mul", .lower = lowerBinary<multiply>, .maxInputs = 2},
      {.type = "Div", .lower = lowerDiv, .maxInputs = 2},
      {.type = "Pow", .lower = lowerPow, .maxInputs = 2},
      {.type = "Neg", .lower = lowerNeg},
      {.type = "Exp", .lower = lowerUnary},
      {.type = "Log", .lower = lowerUnary},
      {.type = "Sqrt", .lower = lowerUnary},
      {.type = "Sigmoid", .lower = lowerUnary},
      {.type = "Tanh", .lower = lowerUnary},
      {.type = "Relu", .lower = lowerUnary},
      // PyTorch's expand() replaces each -1 in its shape with these two.
      {.type = "Equal", .lower = lowerEqual, .maxInputs = 2, .onlyFolds = true},
      {.type = "Where", .lower = lowerWhere, .maxInputs = 3, .onlyFolds = true},
  };
}

} // namespace shardc::ir::onnx
