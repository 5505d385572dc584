#include "ir/ops/families.h"

namespace shardc::ir {

Types sameFloatType(const OpView &op) {
  for (size_t index = 0; index < op.operandCount(); ++index)
    if (op.dense(index, DType::F32) != op.operand(0))
      throw op.error("needs operands of one shape, but has {} and {}", toString(op.operand(0)),
                     toString(op.operand(index)));
  return {op.operand(0)};
}

static Types broadcastType(const OpView &op) {
  const Type &a = op.dense(0), &b = op.dense(1, a.dtype);
  const std::optional<Shape> shape = broadcastShapes(a.shape, b.shape);
  if (!shape)
    throw op.error("cannot broadcast {} with {}", toString(a), toString(b));
  return {a.withShape(*shape)};
}

static Types floatBroadcastType(const OpView &op) {
  op.dense(0, DType::F32);
  return broadcastType(op);
}

static void addGradient(GradBuilder &b) {
  for (const size_t index : {0, 1})
    if (b.wants(index))
      b.accumulate(index, b.resultGradient());
}

static void subGradient(GradBuilder &b) {
  if (b.wants(0))
    b.accumulate(0, b.resultGradient());
  if (b.wants(1))
    b.accumulate(1, b.add("neg", {b.sumTo(b.resultGradient(), b.shapeOf(b.operand(1)))}));
}

static void mulGradient(GradBuilder &b) {
  if (b.operand(0) == b.operand(1)) {
    const ValueId half = b.add("mul", {b.resultGradient(), b.operand(0)});
    b.accumulate(0, b.add("add", {half, half}));
    return;
  }
  for (const size_t index : {0, 1})
    if (b.wants(index))
      b.accumulate(index, b.add("mul", {b.resultGradient(), b.operand(1 - index)}));
}

static void divGradient(GradBuilder &b) {
  const ValueId scaled = b.add("div", {b.resultGradient(), b.operand(1)});
  if (b.wants(0))
    b.accumulate(0, scaled);
  if (b.wants(1))
    b.accumulate(1, b.add("neg", {b.add("mul", {scaled, b.result()})}));
}

static void negGradient(GradBuilder &b) { b.accumulate(0, b.add("neg", {b.resultGradient()})); }

static void expGradient(GradBuilder &b) {
  b.accumulate(0, b.add("mul", {b.resultGradient(), b.result()}));
}

static void logGradient(GradBuilder &b) {
  b.accumulate(0, b.add("div", {b.resultGradient(), b.operand(0)}));
}

static void sqrtGradient(GradBuilder &b) {
  b.accumulate(0, b.add("div", {b.resultGradient(), b.add("add", {b.result(), b.result()})}));
}

// From the result, so that the forward op can overwrite its operand.
static void activationGradient(GradBuilder &b) {
  b.accumulate(0, b.add(fmt::format("{}_grad", b.op().name()), {b.resultGradient(), b.result()}));
}

static OpDef binary(std::string_view name, std::string_view summary, Linearity linearity,
                    void (*gradient)(GradBuilder &),
                    Types (*type)(const OpView &) = broadcastType) {
  return {.name = name,
          .summary = summary,
          .operands = {"a", "b"},
          .storage = Storage::InPlace,
          .linearity = linearity,
          .type = type,
          .gradient = gradient};
}

static OpDef unary(std::string_view name, std::string_view summary, void (*gradient)(GradBuilder &),
                   Linearity linearity = Linearity::None) {
  return {.name = name,
          .summary = summary,
          .operands = {"x"},
          .storage = Storage::InPlace,
          .linearity = linearity,
          .type = sameFloatType,
          .gradient = gradient};
}

static OpDef activationGrad(std::string_view name, std::string_view summary) {
  return {.name = name,
          .summary = summary,
          .operands = {"gradient", "y"},
          .storage = Storage::InPlace,
          .linearity = Linearity::First,
          .type = sameFloatType};
}

OpDefs elementwiseOps() {
  return {
      binary("add", "a + b, broadcast as in NumPy.", Linearity::Joint, addGradient),
      binary("sub", "a - b, broadcast.", Linearity::Joint, subGradient),
      binary("mul", "a * b, broadcast.", Linearity::Each, mulGradient),
      binary("div", "a / b, broadcast; f32 only.", Linearity::First, divGradient,
             floatBroadcastType),
      unary("neg", "-x.", negGradient, Linearity::Joint),
      unary("exp", "e to the x.", expGradient),
      unary("log", "The natural logarithm.", logGradient),
      unary("sqrt", "The square root.", sqrtGradient),
      unary("relu", "max(x, 0).", activationGradient),
      unary("sigmoid", "1 / (1 + exp(-x)).", activationGradient),
      unary("tanh", "The hyperbolic tangent.", activationGradient),
      activationGrad("relu_grad", "`gradient` where y > 0, and else 0."),
      activationGrad("sigmoid_grad", "gradient * y * (1 - y)."),
      activationGrad("tanh_grad", "gradient * (1 - y * y)."),
  };
}

} // namespace shardc::ir
