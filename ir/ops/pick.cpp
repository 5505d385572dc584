// Positions along an axis, and the elements at them.
#include "ir/ops/families.h"

namespace shardc::ir {

static Types iotaType(const OpView &op) {
  const auto &shape = op.get<Shape>("shape");
  if (shape.size() != 1)
    throw op.error("needs a shape of one size, but has {}", toString(shape));
  return {Type::i64(shape)};
}

/// Both ops take the indices as their second operand.
static Type pickedFrom(const OpView &op, const Type &rows) {
  const llvm::ArrayRef<Dim> from = rows.shape, indices = op.dense(1, DType::I64).shape;
  if (from.empty() || indices.empty() || from.drop_back() != indices.drop_back())
    throw op.error("needs a row of indices for each row of {}, but has {}", toString(rows),
                   toString(op.operand(1)));
  return rows.withShape(indices.vec());
}

static void pickGradient(GradBuilder &b) {
  b.accumulate(0, b.add("pick_grad", {b.resultGradient(), b.operand(1)},
                        {{"shape", b.shapeOf(b.operand(0))}}));
}

static Types pickGradType(const OpView &op) {
  const Type rows = Type::f32(op.get<Shape>("shape"));
  if (const Type expected = pickedFrom(op, rows); op.operand(0) != expected)
    throw op.error("needs a gradient of type {}, but has {}", toString(expected),
                   toString(op.operand(0)));
  return {rows};
}

static void pickGradGradient(GradBuilder &b) {
  b.accumulate(0, b.add("pick", {b.resultGradient(), b.operand(1)}));
}

static bool resultsLastAxisMixes(const OpView &op) { return !op.result().shape.back().isStatic(); }

OpDefs pickOps() {
  const AttributeSpec shape = required("shape", AttributeKind::Shape);
  return {
      {.name = "iota",
       .summary = "0, 1, 2 and so on, in a `shape` of one size.",
       .attributes = {shape},
       .type = iotaType,
       .mixesExamples = resultsLastAxisMixes,
       .affinity = Affinity::Host},
      {.name = "pick",
       .summary = "From each row of x's last axis, the elements at that row's indices. A negative "
                  "index counts from the end.",
       .operands = {"x", "indices"},
       .linearity = Linearity::First,
       .type = [](const OpView &op) { return Types{pickedFrom(op, op.dense(0))}; },
       .gradient = pickGradient,
       .mixesExamples = lastAxisMixes,
       .copying = Copying::Rearranged,
       .checksData = true,
       .readsOnHost = isSecondOperand},
      {.name = "pick_grad",
       .summary = "Zeros of `shape`, with each gradient added, in order, at its index.",
       .operands = {"gradient", "indices"},
       .attributes = {shape},
       .linearity = Linearity::First,
       .type = pickGradType,
       .gradient = pickGradGradient,
       .mixesExamples = resultsLastAxisMixes,
       .readsOnHost = isSecondOperand},
  };
}

} // namespace shardc::ir
