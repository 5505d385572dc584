#include "ir/ops/families.h"

namespace shardc::ir {

static Types readType(const OpView &op) {
  const Parameter &parameter = op.parameter(op.get<std::string>("parameter"));
  if (parameter.isHashed && op.program.role != Role::Model)
    throw op.error("cannot read all of a hashed table");
  return {Type::f32(parameter.shape)};
}

static void readGradient(GradBuilder &b) {
  b.accumulateParameter(b.op().get<std::string>("parameter"), b.resultGradient());
}

static Types gradientType(const OpView &op) {
  const Parameter &parameter = op.parameter(op.get<std::string>("parameter"));
  Type expected = Type::f32(parameter.shape);
  if (parameter.isTable) {
    expected = Type::rowSparse(parameter.shape, parameter.rows());
    if (op.operand(0).rank() > 0)
      expected.shape.front() = op.operand(0).shape.front();
  }
  if (op.operand(0) != expected)
    throw op.error("needs type {}, but has {}", toString(expected), toString(op.operand(0)));
  return {expected};
}

static Types observeType(const OpView &op) {
  const Type &x = op.dense(0, DType::F32);
  for (size_t index = 1; index < op.operandCount(); ++index)
    if (x.rank() != 2 || op.operand(index) != Type::f32({x.shape.back()}))
      throw op.error("needs a matrix and a statistic for each column, but has {} and {}",
                     toString(x), toString(op.operand(index)));
  return {x};
}

// Each statistic is a sum over examples, so the trainers' values add up as gradients do.
static void observeGradient(GradBuilder &b) {
  const ValueId x = b.operand(0);
  const Shape columns = b.shapeOf(b.operand(1));
  const ValueId ones = b.broadcast(b.scalar(1), {b.shapeOf(x).front()});
  const ValueId count = b.broadcast(b.sumTo(ones, {}), columns);
  const ValueId centred = b.add("sub", {x, b.add("div", {b.operand(2), b.operand(1)})});
  const ValueId least =
      b.add("mul", {count, b.scalar(static_cast<float>(b.op().get<double>("epsilon")))});
  const Values amounts{b.resultGradient(), count, b.sumTo(x, columns),
                       b.add("add", {b.sumTo(b.add("mul", {centred, centred}), columns), least})};
  for (size_t index = 0; index < amounts.size(); ++index)
    if (b.wants(index))
      b.accumulate(index, amounts[index]);
}

static Types initializeType(const OpView &op) {
  for (const std::string &name : op.get<Strings>("parameters"))
    if (const Parameter &parameter = op.parameter(name); parameter.isHashed && !parameter.isTable)
      throw op.error("makes '{}', which is hashed but is no table", name);
  return {};
}

OpDefs stateOps() {
  const AttributeSpec parameter = required("parameter", AttributeKind::String);
  return {
      {.name = "constant",
       .summary = "A fixed tensor.",
       .attributes = {required("value", AttributeKind::Literal)},
       .storage = Storage::External,
       .type = [](const OpView &op) { return Types{op.get<Literal>("value").type}; }},
      {.name = "read",
       .summary = "The current value of a parameter that this process holds whole.",
       .attributes = {parameter},
       .effect = Effect::ReadsParameters,
       .storage = Storage::External,
       .type = readType,
       .gradient = readGradient},
      {.name = "gradient",
       .summary = "Its operand, marked as a parameter's gradient, which must reach one update.",
       .operands = {"x"},
       .attributes = {parameter},
       .effect = Effect::Declares,
       .storage = Storage::View,
       .linearity = Linearity::Joint,
       .type = gradientType,
       .role = Role::Trainer},
      {.name = "observe",
       .summary =
           "x. In place of gradients, the other operands get its count of rows, its columns' "
           "sums, and their sums of `epsilon` and the squared distance from sum / count.",
       .operands = {"x", "count", "sum", "squares"},
       .attributes = {required("epsilon", AttributeKind::Float)},
       .storage = Storage::View,
       .type = observeType,
       .gradient = observeGradient},
      {.name = "batch_size",
       .summary = "The number of examples in the global batch, as an f32. With `own`, those of "
                  "this trainer, or 1 if it has none.",
       .attributes = {defaulted("own", int64_t{0})},
       .type = [](const OpView &) { return Types{Type::f32({})}; },
       .role = Role::Trainer,
       .affinity = Affinity::Host},
      {.name = "step_count",
       .summary = "The number of steps before this one, or 0 outside training.",
       .type = [](const OpView &) { return Types{Type::i64({})}; },
       .role = Role::Trainer,
       .affinity = Affinity::Host},
      {.name = "initialize",
       .summary = "Makes this process's slices of the parameters, and fills in their first values.",
       .attributes = {required("parameters", AttributeKind::Strings)},
       .effect = Effect::Initializes,
       .type = initializeType,
       .affinity = Affinity::Host,
       .isForStartup = true},
  };
}

} // namespace shardc::ir
