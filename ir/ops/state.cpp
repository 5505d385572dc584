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
      {.name = "batch_size",
       .summary = "The number of examples in the global batch, as an f32. With `own`, those of "
                  "this trainer, or 1 if it has none.",
       .attributes = {defaulted("own", int64_t{0})},
       .type = [](const OpView &) { return Types{Type::f32({})}; },
       .role = Role::Trainer},
      {.name = "step_count",
       .summary = "The number of steps before this one.",
       .type = [](const OpView &) { return Types{Type::i64({})}; },
       .role = Role::Trainer},
      {.name = "initialize",
       .summary = "Makes this process's pieces of the parameters, and fills in their first values.",
       .attributes = {required("parameters", AttributeKind::Strings)},
       .effect = Effect::Initializes,
       .type = initializeType},
  };
}

} // namespace shardc::ir
