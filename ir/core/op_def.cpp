#include "ir/core/op_def.h"

#include "ir/support/enum_names.h"

#include <algorithm>

namespace shardc::ir {

const Type &OpView::dense(size_t index) const {
  if (!operand(index).isDense())
    throw error("needs a dense value, but '{}' is {}", program.nameOf(op.operands[index]),
                toString(operand(index)));
  return operand(index);
}

const Type &OpView::dense(size_t index, DType dtype) const {
  if (dense(index).dtype != dtype)
    throw error("needs {} values, but '{}' is {}", nameOf(dtype),
                program.nameOf(op.operands[index]), toString(operand(index)));
  return operand(index);
}

const Parameter &OpView::parameter(std::string_view name) const {
  if (const Parameter *found = module.findParameter(name))
    return *found;
  throw error("names the parameter '{}', which is not declared", name);
}

std::string OpView::place() const { return op.position.empty() ? module.file : op.position; }

std::string OpView::describe() const {
  const auto named = [&](std::string_view name) { return fmt::format("{} '{}'", op.name(), name); };
  for (const char *key : {"edge", "parameter"})
    if (const auto found = op.attributes.find(key); found != op.attributes.end())
      if (const auto *name = std::get_if<std::string>(&found->second))
        return named(*name);
  if (!op.origin.empty())
    return named(op.origin);
  if (!op.results.empty())
    return named(program.nameOf(op.results.front()));
  return std::string(op.name());
}

Error OpView::errorFrom(const std::string &cause) const {
  return badInput(place(), "{} {}", describe(), cause)
      .fix(op.position.empty() ? "correct the model there, and export or transpile it again"
                               : "correct this op, or rebuild the plan with `shardc transpile`");
}

const AttributeSpec *OpDef::findAttribute(std::string_view key) const {
  const auto found = std::ranges::find(attributes, key, &AttributeSpec::name);
  return found == attributes.end() ? nullptr : &*found;
}

static void checkOperandCount(const OpView &view) {
  const OpDef &def = *view.op.def;
  const size_t fixed = def.operands.size() - (def.isVariadic() ? 1 : 0);
  if (view.operandCount() < fixed || (view.operandCount() > fixed && !def.isVariadic()))
    throw view.error("takes {}{}, but has {}", def.isVariadic() ? "at least " : "",
                     counted(static_cast<int64_t>(fixed), "operand"), view.operandCount());
}

static void checkAttributeValue(const OpView &view, const std::string &key,
                                const Attribute &value) {
  const auto *literal = std::get_if<Literal>(&value);
  const Shape *shape = literal != nullptr ? &literal->type.shape : std::get_if<Shape>(&value);
  if (shape == nullptr)
    return;
  if (const auto problem = shapeProblem(*shape))
    throw view.error("cannot have the {} {}: {}", key, toString(*shape), *problem);
  if (literal != nullptr &&
      (!literal->type.isDense() || !isStatic(*shape) ||
       std::ssize(literal->data.view()) != staticProduct(*shape) * sizeOf(literal->type.dtype)))
    throw view.error("has {} bytes for a constant of type {}", literal->data.size(),
                     toString(literal->type));
}

static void checkAttributes(const OpView &view) {
  const OpDef &def = *view.op.def;
  for (const auto &[key, value] : view.op.attributes) {
    const AttributeSpec *spec = def.findAttribute(key);
    if (spec == nullptr)
      throw view.error("has an unknown attribute '{}'", key);
    if (value.index() != static_cast<size_t>(spec->kind))
      throw view.error("needs '{}' to be of kind {}", key, nameOf(spec->kind));
    checkAttributeValue(view, key, value);
  }
  for (const AttributeSpec &spec : def.attributes)
    if (!spec.fallback && !view.op.attributes.contains(spec.name))
      throw view.error("lacks the attribute '{}'", spec.name);
}

Types inferTypes(const OpView &view) {
  checkOperandCount(view);
  checkAttributes(view);
  Types types = view.op.def->type(view);
  for (const Type &type : types)
    if (const auto problem = shapeProblem(type.shape))
      throw view.error("cannot give {}: {}", toString(type), *problem);
  return types;
}

} // namespace shardc::ir
