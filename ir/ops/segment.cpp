#include "ir/ops/segment.h"

#include "ir/core/ragged.h"
#include "ir/ops/families.h"
#include "ir/support/enum_names.h"

namespace shardc::ir {

Pooling poolingOf(const OpView &op) {
  return parseEnum<Pooling>(op.get<std::string>("kind"), "kind of pooling", op.place());
}

/// The result of pooling lists of this type. Both ops take the lengths as their second operand.
static Type pooledType(const OpView &op, Type lists) {
  poolingOf(op);
  if (!isRagged(lists) || lists.shape.front().factor != 1 ||
      !isStatic(llvm::ArrayRef(lists.shape).drop_front()))
    throw op.error("needs one row for each element of a ragged input, but has {}", toString(lists));
  if (op.operand(1) != Type::i64({Dim::batch()}))
    throw op.error("needs lengths of type i64[B], but has {}", toString(op.operand(1)));
  lists.shape.front() = Dim::batch();
  return lists;
}

static void poolGradient(GradBuilder &b) {
  const auto &kind = b.op().get<std::string>("kind");
  Values operands{b.resultGradient(), b.operand(1)};
  // The other kinds let the lists' memory go early.
  if (kind == nameOf(Pooling::Max))
    operands.push_back(b.operand(0));
  b.accumulate(0, b.add("pool_segments_grad", operands,
                        {{"kind", kind}, {"shape", b.shapeOf(b.operand(0))}}));
}

/// As a forward op, `sum` repeats each example's row for its list.
static void poolGradGradient(GradBuilder &b) {
  const auto kind = b.op().get<std::string>("kind");
  if (kind == nameOf(Pooling::Max))
    throw badInput(b.op().origin, "pool_segments_grad has no gradient for max")
        .fix("pool in another way");
  b.accumulate(0, b.add("pool_segments", {b.resultGradient(), b.operand(1)}, {{"kind", kind}}));
}

static Types poolGradType(const OpView &op) {
  const Type lists = Type::f32(op.get<Shape>("shape"));
  if (const Type expected = pooledType(op, lists); op.operand(0) != expected)
    throw op.error("needs a gradient of type {}, but has {}", toString(expected),
                   toString(op.operand(0)));
  const bool isMax = poolingOf(op) == Pooling::Max;
  if (op.operandCount() != (isMax ? 3 : 2) || (isMax && op.operand(2) != lists))
    throw op.error("takes the values of type {} for max, and for no other kind", toString(lists));
  return {lists};
}

OpDefs segmentOps() {
  const AttributeSpec kind = required("kind", AttributeKind::String);
  return {
      {.name = "pool_segments",
       .summary = "One row for each example: the sum, mean, sqrt, max, first or last of its "
                  "`lengths` rows of `values`, or `empty` where it has none.",
       .operands = {"values", "lengths"},
       .attributes = {kind, defaulted("empty", 0.0)},
       .type = [](const OpView &op) { return Types{pooledType(op, op.dense(0, DType::F32))}; },
       .gradient = poolGradient,
       .readsOnHost = isSecondOperand},
      {.name = "pool_segments_grad",
       .summary = "Hands each example's gradient back to the rows that were pooled.",
       .operands = {"gradient", "lengths", "values..."},
       .attributes = {kind, required("shape", AttributeKind::Shape)},
       .type = poolGradType,
       .gradient = poolGradGradient,
       .readsOnHost = isSecondOperand},
  };
}

} // namespace shardc::ir
