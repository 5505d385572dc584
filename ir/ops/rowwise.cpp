// Ops that work on each row of the last axis.
#include "ir/ops/families.h"

namespace shardc::ir {

bool lastAxisMixes(const OpView &op) { return !op.operand(0).shape.back().isStatic(); }

static Types rowwiseType(const OpView &op) {
  if (op.dense(0).shape.empty())
    throw op.error("needs a last axis, but has {}", toString(op.operand(0)));
  return sameFloatType(op);
}

static Types rowMaxType(const OpView &op) {
  Types types = rowwiseType(op);
  types.front().shape.back() = 1;
  return types;
}

static void rowMaxGradient(GradBuilder &b) {
  const ValueId isMax = b.add("sub", {b.scalar(1), b.add("less", {b.operand(0), b.result()})});
  ValueId each = b.resultGradient();
  if (b.op().get<int64_t>("share_ties") != 0)
    each = b.add("div", {each, b.sumTo(isMax, b.shapeOf(b.result()))});
  b.accumulate(0, b.add("keep", {each, isMax}));
}

static void layerNormGradient(GradBuilder &b) {
  b.accumulate(0, b.add("layer_norm_grad", {b.resultGradient(), b.operand(0)}, b.op().attributes));
}

static OpDef rowwise(OpDef def) {
  if (def.type == nullptr) {
    def.type = rowwiseType;
    def.storage = Storage::InPlace;
  }
  def.mixesExamples = lastAxisMixes;
  def.isRowwise = true;
  return def;
}

OpDefs rowwiseOps() {
  const AttributeSpec epsilon = required("epsilon", AttributeKind::Float);
  return {
      rowwise({.name = "softmax",
               .summary = "exp(x), divided by its sum over the last axis.",
               .operands = {"x"},
               .gradient = gradientFromResult,
               .onnxName = "Softmax"}),
      rowwise({.name = "softmax_grad",
               .summary = "y * (gradient - the sum of gradient * y over the last axis).",
               .operands = {"gradient", "y"},
               .linearity = Linearity::First}),
      rowwise({.name = "log_softmax",
               .summary = "The logarithm of softmax(x).",
               .operands = {"x"},
               .gradient = gradientFromResult,
               .onnxName = "LogSoftmax"}),
      rowwise({.name = "log_softmax_grad",
               .summary = "gradient - exp(y) * the sum of `gradient` over the last axis.",
               .operands = {"gradient", "y"},
               .linearity = Linearity::First}),
      rowwise({.name = "layer_norm",
               .summary = "(x - mean) / sqrt(variance + epsilon), over the last axis.",
               .operands = {"x"},
               .attributes = {epsilon},
               .gradient = layerNormGradient}),
      rowwise({.name = "layer_norm_grad",
               .summary = "The gradient of layer_norm's x, from that of its result.",
               .operands = {"gradient", "x"},
               .attributes = {epsilon},
               .linearity = Linearity::First}),
      rowwise({.name = "row_max",
               .summary =
                   "The largest element along the last axis, which stays with a size of 1. "
                   "Elements that tie each get the whole gradient, unless they `share_ties`.",
               .operands = {"x"},
               .attributes = {defaulted("share_ties", int64_t{0})},
               .type = rowMaxType,
               .gradient = rowMaxGradient}),
  };
}

} // namespace shardc::ir
