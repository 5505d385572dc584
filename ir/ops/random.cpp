#include "ir/ops/random.h"

#include "ir/ops/families.h"
#include "ir/support/enum_names.h"

namespace shardc::ir {

Distribution distributionOf(const OpView &op) {
  return parseEnum<Distribution>(op.get<std::string>("kind"), "distribution", op.place());
}

static Types randomType(const OpView &op) {
  const bool givesIntegers = distributionOf(op) == Distribution::Integer;
  if (op.operandCount() != (givesIntegers ? 2U : 1U) ||
      (givesIntegers && op.operand(1) != Type::i64({})))
    throw op.error("needs one `count` of type i64[] for integers, and none for floats");
  Shape shape = op.dense(0, DType::I64).shape;
  shape.emplace_back(op.get<int64_t>("width"));
  return {givesIntegers ? Type::i64(shape) : Type::f32(shape)};
}

OpDefs randomOps() {
  return {
      {.name = "random",
       .summary = "`width` draws for each key, which follow from the seed, `name` and that key. "
                  "Their `kind` is uniform from 0 up to 1, standard normal, or integer from 0 up "
                  "to `count`.",
       .operands = {"keys", "count..."},
       .attributes = {required("kind", AttributeKind::String),
                      required("width", AttributeKind::Int),
                      required("name", AttributeKind::String)},
       .type = randomType},
  };
}

} // namespace shardc::ir
