#include "ir/core/builder.h"

#include "ir/core/op_def.h"

namespace shardc::ir {

Builder::Builder(const Module &module, Program &program) : module_(module), program_(program) {
  for (const Value &value : program.values)
    names_.try_emplace(value.name, 0);
}

Builder::Insertion::Insertion(std::vector<Op> &ops, size_t index)
    : ops_(ops), later_(std::move_iterator(ops.begin() + static_cast<int64_t>(index)),
                        std::move_iterator(ops.end())) {
  ops.resize(index);
}

Builder::Insertion::~Insertion() { std::ranges::move(later_, std::back_inserter(ops_)); }

std::string Builder::claimName(const std::string &wanted) {
  std::string name = wanted;
  while (!names_.try_emplace(name, 0).second)
    name = fmt::format("{}.{}", wanted, ++names_[wanted]);
  return name;
}

ValueId Builder::addValue(const std::string &name, Type type) {
  program_.values.push_back({.name = claimName(name), .type = std::move(type)});
  return static_cast<ValueId>(program_.values.size() - 1);
}

void Builder::rename(ValueId value, const std::string &name) {
  names_.erase(program_.nameOf(value));
  program_.values[value].name = claimName(name);
}

ValueId Builder::addInput(const std::string &name, Type type) {
  // An input is fed by its name, so any other value must give that name up.
  if (names_.contains(name))
    for (Value &value : program_.values)
      if (value.name == name) {
        value.name = claimName(name);
        names_.erase(name);
      }
  program_.inputs.push_back(addValue(name, std::move(type)));
  return program_.inputs.back();
}

Values Builder::addOp(OpName name, Values operands, Attributes attributes) {
  Op op{.def = &opDef(name),
        .operands = std::move(operands),
        .attributes = std::move(attributes),
        .origin = origin};
  std::erase_if(op.attributes, [&](const auto &entry) {
    const AttributeSpec *spec = op.def->findAttribute(entry.first);
    return spec != nullptr && spec->fallback == entry.second;
  });
  for (Type &type : inferTypes({.module = module_, .program = program_, .op = op}))
    op.results.push_back(addValue(std::string(name), std::move(type)));
  program_.ops.push_back(std::move(op));
  return program_.ops.back().results;
}

ValueId Builder::add(OpName name, Values operands, Attributes attributes) {
  return addOp(name, std::move(operands), std::move(attributes)).at(0);
}

ValueId Builder::scalar(float value) {
  return add("constant", {}, {{"value", Literal::scalar(value)}});
}

ValueId Builder::reshape(ValueId value, const Shape &shape) {
  return shapeOf(value) == shape ? value : add("reshape", {value}, {{"shape", shape}});
}

ValueId Builder::broadcast(ValueId value, const Shape &shape) {
  return shapeOf(value) == shape ? value : add("broadcast", {value}, {{"shape", shape}});
}

ValueId Builder::sumTo(ValueId value, const Shape &shape) {
  const Shape from = shapeOf(value);
  const int64_t added = std::ssize(from) - std::ssize(shape);
  Ints axes;
  for (int64_t axis = 0; axis < std::ssize(from); ++axis)
    if (from[axis] != (axis < added ? Dim(1) : shape[axis - added]))
      axes.push_back(axis);
  return reshape(axes.empty() ? value : add("reduce_sum", {value}, {{"axes", axes}}), shape);
}

} // namespace shardc::ir
