// Functions of each element, and the softmax.
#include "ir/core/op_def.h"
#include "ir/import/paddle/lowering.h"

#include <numbers>

namespace shardc::ir::paddle {

/// For the ops that we name as Paddle does.
static Operands lowerNamesake(const NodeContext &c) {
  return {c.add(findOp(c.node.type)->name, {c.value()})};
}

static Operands lowerSquare(const NodeContext &c) { return {c.add("mul", {c.value(), c.value()})}; }

static Operands lowerCeil(const NodeContext &c) {
  return {c.add("neg", {c.add("floor", {c.add("neg", {c.value()})})})};
}

static Operands lowerSign(const NodeContext &c) {
  const ValueId x = c.value(), zero = c.scalar(0);
  return {c.add("sub", {c.add("less", {zero, x}), c.add("less", {x, zero})})};
}

static Operands lowerReciprocal(const NodeContext &c) {
  return {c.add("div", {c.scalar(1), c.value()})};
}

static Operands lowerRsqrt(const NodeContext &c) {
  return {c.add("div", {c.scalar(1), c.add("sqrt", {c.value()})})};
}

static Operands lowerLog1p(const NodeContext &c) { return {c.add("log", {c.plus(c.value(), 1)})}; }

static Operands lowerLogToBase(const NodeContext &c) {
  return {c.times(c.add("log", {c.value()}),
                  c.node.type == "log2" ? std::numbers::log2e : std::numbers::log10e)};
}

/// min(x, 0), with the slope 1 at 0.
static ValueId negativePart(const NodeContext &c) { return c.add("min", {c.scalar(0), c.value()}); }

// Unlike the two below, this has the slope 1 at 0.
static Operands lowerLeakyRelu(const NodeContext &c) {
  const ValueId below = c.add("relu", {c.add("neg", {c.value()})});
  const ValueId above = c.add("max", {c.scalar(0), c.value()});
  return {c.add("sub", {above, c.times(below, c.number("alpha", 0.02))})};
}

static Operands lowerElu(const NodeContext &c) {
  const ValueId below = c.times(c.plus(c.add("exp", {negativePart(c)}), -1), c.number("alpha", 1));
  return {c.add("add", {c.add("relu", {c.value()}), below})};
}

static Operands lowerPrelu(const NodeContext &c) {
  const auto mode = c.node.get<std::string>("mode", "all");
  Shape shape = c.shape();
  if (mode == "all") {
    shape.clear();
  } else if (mode == "element" && !shape.empty()) {
    shape.front() = 1;
  } else if (mode == "channel" && shape.size() >= 2) {
    const bool isLast = c.node.get<std::string>("data_format").ends_with('C');
    shape.assign(isLast ? 1 : shape.size() - 1, 1);
    shape.front() = staticProduct(c.shape("Alpha"));
  } else {
    throw c.error("cannot have the mode '{}' for {}", mode, toString(shape));
  }
  const ValueId below = c.add("mul", {negativePart(c), c.builder.reshape(c.value("Alpha"), shape)});
  return {c.add("add", {c.add("relu", {c.value()}), below})};
}

static ValueId clip(const NodeContext &c, ValueId x, double low, double high) {
  return c.add("clip", {x}, {{"low", low}, {"high", high}});
}

static Operands lowerRelu6(const NodeContext &c) {
  return {clip(c, c.value(), 0, c.number("threshold", 6))};
}

static Operands lowerHardSigmoid(const NodeContext &c) {
  const ValueId line = c.plus(c.times(c.value(), c.number("slope", 0.2)), c.number("offset", 0.5));
  return {clip(c, line, 0, 1)};
}

static Operands lowerSwish(const NodeContext &c) {
  return {c.add("mul", {c.value(), c.add("sigmoid", {c.times(c.value(), c.number("beta", 1))})})};
}

/// log(1 + exp(x)), which is a logit's cross entropy for the label 0.
static ValueId softplus(const NodeContext &c, ValueId x) {
  return c.add("bce_with_logits", {x, c.builder.broadcast(c.scalar(0), c.shapeOf(x))});
}

static Operands lowerSoftplus(const NodeContext &c) {
  const double beta = c.number("beta", 1);
  const ValueId scaled = c.times(c.value(), beta);
  const ValueId isLinear = c.add("less", {c.scalar(c.number("threshold", 20)), scaled});
  return {c.select(isLinear, c.value(), c.times(softplus(c, scaled), 1 / beta))};
}

static Operands lowerLogSigmoid(const NodeContext &c) {
  return {c.add("neg", {softplus(c, c.add("neg", {c.value()}))})};
}

static Operands lowerSoftsign(const NodeContext &c) {
  return {c.add("div", {c.value(), c.plus(c.add("abs", {c.value()}), 1)})};
}

static Operands lowerGelu(const NodeContext &c) {
  const ValueId x = c.value(), scaled = c.times(x, 1 / std::numbers::sqrt2);
  ValueId step = 0;
  if (c.flag("approximate")) {
    const ValueId bend = c.plus(c.times(c.add("mul", {x, x}), 0.044715), 1);
    step = c.add("tanh", {c.times(c.add("mul", {scaled, bend}), 2 * std::numbers::inv_sqrtpi)});
  } else {
    step = c.add("erf", {scaled});
  }
  return {c.add("mul", {c.times(x, 0.5), c.plus(step, 1)})};
}

static Operands lowerSoftmax(const NodeContext &c) {
  const int64_t axis = c.axis(c.integer("axis", -1), c.rank());
  fixedExtent(c, c.shape(), axis);
  const ValueId rows = c.swapWithLast(c.value(), axis);
  return {c.swapWithLast(c.node.type == "softmax" ? c.add("softmax", {rows}) : c.logSoftmax(rows),
                         axis)};
}

Lowerings activationLowerings() {
  Lowerings all{
      {.type = "square", .lower = lowerSquare},
      {.type = "ceil", .lower = lowerCeil},
      {.type = "sign", .lower = lowerSign},
      {.type = "reciprocal", .lower = lowerReciprocal},
      {.type = "rsqrt", .lower = lowerRsqrt},
      {.type = "log1p", .lower = lowerLog1p},
      {.type = "log2", .lower = lowerLogToBase},
      {.type = "log10", .lower = lowerLogToBase},
      {.type = "leaky_relu", .lower = lowerLeakyRelu},
      {.type = "elu", .lower = lowerElu},
      {.type = "prelu", .lower = lowerPrelu, .inputs = {"X", "Alpha"}},
      {.type = "relu6", .lower = lowerRelu6},
      {.type = "hard_sigmoid", .lower = lowerHardSigmoid},
      {.type = "swish", .lower = lowerSwish},
      {.type = "silu", .lower = lowerSwish},
      {.type = "softplus", .lower = lowerSoftplus},
      {.type = "logsigmoid", .lower = lowerLogSigmoid},
      {.type = "softsign", .lower = lowerSoftsign},
      {.type = "gelu", .lower = lowerGelu},
      {.type = "softmax", .lower = lowerSoftmax},
      {.type = "log_softmax", .lower = lowerSoftmax},
  };
  for (const char *type :
       {"abs", "cos", "erf", "exp", "floor", "log", "relu", "sigmoid", "sin", "sqrt", "tanh"})
    all.push_back({.type = type, .lower = lowerNamesake});
  return all;
}

} // namespace shardc::ir::paddle
