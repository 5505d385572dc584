// How a trainer's own copy of the parameters is kept in step with the servers', in `geo`.
#include "ir/ops/families.h"
#include "ir/ops/optimizer.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir {

/// For an op with one operand for each of its `parameters`, which a server has only a slice of.
static Types consumesValues(const OpView &op) {
  const auto &names = op.get<Strings>("parameters");
  if (op.operandCount() != names.size())
    throw op.error("has {} parameters but {} operands", names.size(), op.operandCount());
  for (const auto [index, name] : llvm::enumerate(names)) {
    const Type &type = op.operand(index);
    const bool isSlice = type.isDense() && !isStatic(type.shape);
    if (!suitsAsGradient(type, op.parameter(name)) ||
        (isSlice && op.op.def->role != Role::Server) ||
        (op.op.is("assign") && op.parameter(name).isTable))
      throw op.error("cannot use {} for '{}'", toString(type), name);
  }
  return {};
}

static Types takeDeltasType(const OpView &op) {
  llvm::ArrayRef<std::string> sizes = op.get<Strings>("sizes");
  Types types;
  for (const std::string &name : op.get<Strings>("parameters")) {
    const Parameter &parameter = op.parameter(name);
    Type &type = types.emplace_back(Type::f32(parameter.shape));
    if (!parameter.isTable)
      continue;
    if (sizes.empty())
      throw op.error("needs one of `sizes` for each table");
    type = Type::rowSparse(parameter.shape, parameter.rows());
    type.shape.front() = {1, sizes.front()};
    sizes = sizes.drop_front();
  }
  return types;
}

static OpDef consumer(OpName name, Role role, std::string_view summary) {
  return {.name = name,
          .summary = summary,
          .operands = {"values..."},
          .attributes = {required("parameters", AttributeKind::Strings)},
          .effect = Effect::ChangesState,
          .type = consumesValues,
          .role = role,
          .affinity = Affinity::Host};
}

OpDefs deltaOps() {
  return {
      consumer("keep_base", Role::Trainer,
               "Remembers the weights that these gradients are about to change, unless it already "
               "has since the last take_deltas."),
      {.name = "take_deltas",
       .summary = "How far the remembered weights have moved. It then forgets them.",
       .attributes = {required("parameters", AttributeKind::Strings),
                      required("sizes", AttributeKind::Strings)},
       .effect = Effect::ChangesState,
       .type = takeDeltasType,
       .binds = [](const Op &op) { return op.get<Strings>("sizes"); },
       .role = Role::Trainer,
       .affinity = Affinity::Host},
      consumer("add_deltas", Role::Server, "Adds each delta, divided by the number of trainers."),
      consumer("assign", Role::Trainer, "Overwrites dense parameters."),
  };
}

} // namespace shardc::ir
