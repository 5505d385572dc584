#include "ir/ops/families.h"

namespace shardc::ir {

static void refuseTrainedLabels(GradBuilder &b) {
  if (b.wants(1))
    throw OpView{.module = b.module(), .program = b.program(), .op = b.op()}.error(
        "has labels that depend on a trained parameter");
}

static void bceWithLogitsGradient(GradBuilder &b) {
  refuseTrainedLabels(b);
  const ValueId slope = b.add("sub", {b.add("sigmoid", {b.operand(0)}), b.operand(1)});
  b.accumulate(0, b.add("mul", {slope, b.resultGradient()}));
}

static void bceGradient(GradBuilder &b) {
  refuseTrainedLabels(b);
  b.accumulate(0, b.add("mul", {b.add("bce_grad", b.op().operands), b.resultGradient()}));
}

static Types crossEntropyType(const OpView &op) {
  const llvm::ArrayRef<Dim> logits = op.dense(0, DType::F32).shape;
  const Shape &labels = op.dense(1, DType::I64).shape;
  if (logits.empty() || logits.drop_back() != llvm::ArrayRef(labels))
    throw op.error("needs one label for each row of classes, but has {} and {}",
                   toString(op.operand(0)), toString(op.operand(1)));
  return {Type::f32(labels)};
}

static Types crossEntropyGradType(const OpView &op) {
  crossEntropyType(op);
  return {op.operand(0)};
}

static void crossEntropyGradient(GradBuilder &b) {
  Shape column = b.shapeOf(b.result());
  column.emplace_back(1);
  const ValueId slope = b.add("softmax_cross_entropy_grad", b.op().operands);
  b.accumulate(0, b.add("mul", {slope, b.reshape(b.resultGradient(), column)}));
}

OpDefs lossOps() {
  return {
      {.name = "bce_with_logits",
       .summary = "The binary cross entropy of each logit, for labels from 0 to 1.",
       .operands = {"logits", "labels"},
       .type = sameFloatType,
       .gradient = bceWithLogitsGradient,
       .bounds = {.low = 0},
       .checksData = true,
       .readsOnHost = isSecondOperand},
      {.name = "bce",
       .summary = "The binary cross entropy of each probability; a logarithm stops at -100.",
       .operands = {"probabilities", "labels"},
       .type = sameFloatType,
       .gradient = bceGradient,
       .checksData = true,
       .readsOnHost = isSecondOperand},
      {.name = "bce_grad",
       .summary = "(p - label) / max(p * (1 - p), 1e-12).",
       .operands = {"probabilities", "labels"},
       .type = sameFloatType,
       .readsOnHost = isSecondOperand},
      {.name = "softmax_cross_entropy",
       .summary = "The cross entropy of each row of logits, whose label is a class number.",
       .operands = {"logits", "labels"},
       .type = crossEntropyType,
       .gradient = crossEntropyGradient,
       .mixesExamples = lastAxisMixes,
       .checksData = true,
       .readsOnHost = isSecondOperand},
      {.name = "softmax_cross_entropy_grad",
       .summary = "The softmax of each row, less 1 at its label.",
       .operands = {"logits", "labels"},
       .type = crossEntropyGradType,
       .mixesExamples = lastAxisMixes,
       .readsOnHost = isSecondOperand},
  };
}

} // namespace shardc::ir
