// Ops that let a trainer treat its local batch as a batch of its own.
#include "ir/ops/families.h"

namespace shardc::ir {

static void expectCount(const OpView &op) {
  if (op.operand(0) != Type::i64({}))
    throw op.error("needs a count of type i64[], but has {}", toString(op.operand(0)));
}

static Types tallyType(const OpView &op) {
  expectCount(op);
  if (op.get<int64_t>("unit") < 1)
    throw op.error("needs `unit` to be at least 1");
  return {Type::i64({})};
}

static Types skipUnlessType(const OpView &op) {
  expectCount(op);
  return {};
}

static Types scaleGradientType(const OpView &op) {
  if (!op.operand(0).isRowSparse())
    op.dense(0, DType::F32);
  if (op.operand(1) != Type::f32({}))
    throw op.error("needs a scale of type f32[], but has {}", toString(op.operand(1)));
  return {op.operand(0)};
}

OpDefs pacingOps() {
  return {
      {.name = "example_count",
       .summary = "The number of examples in the global batch, or with `own` on this trainer.",
       .attributes = {defaulted("own", int64_t{0})},
       .type = [](const OpView &) { return Types{Type::i64({})}; },
       .role = Role::Trainer,
       .affinity = Affinity::Host},
      {.name = "tally",
       .summary = "Adds to this process's total of that name, and gives the whole units that the "
                  "total had before.",
       .operands = {"count"},
       .attributes = {required("name", AttributeKind::String), defaulted("unit", int64_t{1})},
       .type = tallyType,
       .keepsTotal = true,
       .affinity = Affinity::Host},
      {.name = "skip_unless",
       .summary = "Ends this run of the program if the count is 0.",
       .operands = {"count"},
       .effect = Effect::Skips,
       .type = skipUnlessType,
       .affinity = Affinity::Host},
      {.name = "scale_gradient",
       .summary = "A dense or row-sparse gradient times a scalar.",
       .operands = {"gradient", "scale"},
       .type = scaleGradientType},
  };
}

} // namespace shardc::ir
