#include "ir/ops/families.h"

#include <cmath>

namespace shardc::ir {

static Types exampleKeysType(const OpView &op) {
  const auto &count = op.get<std::string>("count");
  const Type perExample = Type::i64({Dim::batch()});
  if (count == kBatchSymbol && op.operandCount() == 0)
    return {perExample};
  if (count == kBatchSymbol || count.empty() || op.operandCount() != 1 ||
      op.operand(0) != perExample)
    throw op.error("needs both a ragged input's size as `count` and its lengths, or neither");
  return {Type::i64({Dim(1, count)})};
}

static Types dropoutType(const OpView &op) {
  const Type &x = op.dense(0, DType::F32), &keys = op.dense(1, DType::I64);
  if (const auto rate = op.get<double>("rate"); std::isnan(rate) || rate < 0 || rate > 1)
    throw op.error("has a rate of {}, which is not from 0 to 1", rate);
  const llvm::ArrayRef<Dim> shape = x.shape;
  if (shape.take_front(keys.shape.size()) != llvm::ArrayRef(keys.shape) ||
      !isStatic(shape.drop_front(keys.shape.size())))
    throw op.error("needs a fixed number of elements for each key, but has {} and {}", toString(x),
                   toString(keys));
  return {x};
}

// Draws the same numbers again, so that no mask is kept.
static void dropoutGradient(GradBuilder &b) {
  b.accumulate(0, b.add("dropout", {b.resultGradient(), b.operand(1)}, b.op().attributes));
}

OpDefs dropoutOps() {
  return {
      {.name = "example_keys",
       .summary = "Each example's number among all that are trained on. With `lengths`, a key for "
                  "each of the `count` elements of the examples' lists.",
       .operands = {"lengths..."},
       .attributes = {defaulted("count", std::string(kBatchSymbol))},
       .type = exampleKeysType,
       .role = Role::Trainer,
       .affinity = Affinity::Host},
      {.name = "dropout",
       .summary = "In training, 0 with the chance `rate`, and else x / (1 - rate); otherwise x. "
                  "The draws follow from the seed, `name` and the keys of x's leading axes.",
       .operands = {"x", "keys"},
       .attributes = {required("rate", AttributeKind::Float),
                      required("name", AttributeKind::String)},
       .storage = Storage::InPlace,
       .linearity = Linearity::First,
       .type = dropoutType,
       .gradient = dropoutGradient},
  };
}

} // namespace shardc::ir
