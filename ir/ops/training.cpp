// How one forward program serves both training and inference. No plan has these ops.
#include "ir/ops/families.h"

namespace shardc::ir {

static Types trackType(const OpView &op) {
  const Parameter &statistic = op.parameter(op.get<std::string>("parameter"));
  if (statistic.isTable || op.operand(0) != Type::f32(statistic.shape))
    throw op.error("needs a value of its dense parameter's shape {}, but has {}",
                   toString(statistic.shape), toString(op.operand(0)));
  if (const auto momentum = op.get<double>("momentum"); !(momentum >= 0) || momentum > 1)
    throw op.error("needs a momentum from 0 to 1, but has {}", momentum);
  return {};
}

OpDefs trainingOps() {
  return {
      {.name = "when_training",
       .summary = "`a` in a training step, and `b` anywhere else.",
       .operands = {"a", "b"},
       .storage = Storage::View,
       .type = sameFloatType,
       .copying = Copying::InOrder,
       .copiesAllOperands = true},
      {.name = "track",
       .summary = "Makes the parameter a running mean of x, which gets no gradient: each training "
                  "step sets w = momentum * w + (1 - momentum) * x.",
       .operands = {"x"},
       .attributes = {required("parameter", AttributeKind::String),
                      required("momentum", AttributeKind::Float)},
       .effect = Effect::Declares,
       .type = trackType,
       .affinity = Affinity::Host},
  };
}

} // namespace shardc::ir
