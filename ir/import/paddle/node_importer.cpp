#include "ir/import/paddle/node_importer.h"

#include "ir/import/paddle/selections.h"
#include "ir/support/text.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir::paddle {

void NodeImporter::addInput(const std::string &name, ValueId value) {
  variables_[name] = {.operand = value};
  if (builder_.typeOf(value).dtype == DType::I64 && program_.options.feedsWideIds(name))
    wideIds_.insert(name);
}

const Binding *NodeImporter::find(const std::string &name) const {
  const auto found = variables_.find(name);
  return found == variables_.end() ? nullptr : &found->second;
}

const Operand &NodeImporter::operandOf(const Binding *binding, const std::string &name,
                                       std::string_view reader) const {
  if (binding == nullptr)
    throw badInput(program_.module.file, "{} reads '{}', which nothing defines", reader, name)
        .fix("check that Paddle runs the program, and save it again");
  if (!binding->operand)
    throw badInput(program_.module.file,
                   "{} reads '{}', a side output of {} that shardc does not compute", reader, name,
                   binding->writer->label)
        .fix("compute that value with the ops that docs/reference/paddle-ops.md lists");
  return *binding->operand;
}

bool NodeImporter::isArray(const std::string &name) const {
  const Variable *variable = program_.graph.program.find(name);
  return variable != nullptr && variable->kind == kTensorArray;
}

NodeContext::Arguments NodeImporter::argumentsOf(const Node &node, const Lowering &lowering) const {
  NodeContext::Arguments arguments;
  for (const auto &[slot, names] : node.inputs) {
    if (!llvm::is_contained(lowering.inputs, slot) && !node.attributes.contains(slot))
      throw badInput(program_.module.file, "{} has the input '{}', which shardc does not support",
                     node.label, slot)
          .fix("build the op without it");
    // The nodes of a loop's body read its inputs themselves.
    for (const std::string &name : names)
      if (!isArray(name) && node.type != "while")
        arguments[slot].push_back(operandOf(find(name), name, node.label));
  }
  return arguments;
}

/// One name for each operand that the lowering gives; empty where the node does not want it.
Strings NodeImporter::outputNames(const Node &node, const Lowering &lowering) const {
  Strings names;
  for (const std::string_view slot : lowering.outputs) {
    const auto found = node.outputs.find(slot);
    llvm::append_range(names, found == node.outputs.end() ? Strings{""} : found->second);
  }
  std::erase_if(names, [&](const std::string &name) { return isArray(name); });
  return names;
}

bool NodeImporter::readsWideIds(const Node &node) const {
  return llvm::any_of(namesIn(node.inputs),
                      [&](const std::string &name) { return wideIds_.contains(name); });
}

/// Whether the node's result is an int32 that may not fit. Hashes keep all their 64 bits.
bool NodeImporter::mayOverflow(const NodeContext &c, const Variable *declared) const {
  static const std::set<std::string_view> arithmetic{
      "cast",        "elementwise_add", "elementwise_mul", "elementwise_sub",
      "reduce_prod", "reduce_sum",      "scale",           "square",
      "sum"};
  return declared != nullptr && declared->dtype == VarType::Int32 &&
         arithmetic.contains(c.node.type) && !c.holdsFloats(c.all("X").front()) &&
         !readsWideIds(c.node);
}

/// The result as the variable's declaration and the backward ops want it.
Operand NodeImporter::finished(const NodeContext &c, const std::string &name, Operand result,
                               bool obeysStops) {
  // Before 2.5 Paddle had no tensors of rank 0.
  const Variable *declared = c.graph.program.find(name);
  if (declared != nullptr && declared->dims == Ints{1} && c.shapeOf(result).empty())
    result = Term(c, result).reshaped({1});
  if (mayOverflow(c, declared))
    result = wrapped(c, result, 32, /*isSigned=*/true);
  if (readsWideIds(c.node) && !c.holdsFloats(result))
    wideIds_.insert(name);
  // A loop's body does not show which of the outer variables follow from a parameter.
  const bool mayBeTrained = c.graph.block != 0 || c.graph.dependsOnState({name, c.index + 1});
  if (obeysStops && !gradients_.reaches(name) && c.holdsFloats(result) && mayBeTrained &&
      !c.numberOf(result))
    result = c.fixed(result);
  return result;
}

void NodeImporter::addNode(const ProgramContext &program, size_t index, bool obeysStops) {
  const Node &node = program.graph.nodes[index];
  const Lowering &lowering = *findLowering(node.type);
  const NodeContext c(builder_, program, index, argumentsOf(node, lowering));
  if (node.type == "while") {
    addLoop(c, obeysStops);
    return;
  }
  const Strings names = outputNames(node, lowering);
  builder_.origin = node.output(lowering.outputs.front());
  const auto firstValue = static_cast<ValueId>(builder_.program().values.size());
  auto [results, mask] = lowerWithSelections(c, lowering, [&](const std::string &name) {
    const Binding *binding = find(name);
    return binding == nullptr ? std::nullopt : binding->mask;
  });
  if (results.size() != names.size())
    throw c.error("gives {}, but lists {}", counted(std::ssize(results), "output"), names.size());

  for (const std::string &name : namesWritten(node))
    variables_[name] = {.writer = &node};
  for (auto [name, result] : llvm::zip(names, results)) {
    result = finished(c, name, result, obeysStops);
    variables_[name] = {.operand = result, .mask = mask, .writer = &node};
  }
  nameValues(firstValue, names, results);
}

void NodeImporter::addLoop(const NodeContext &c, bool obeysStops) {
  constexpr int64_t kMostNodes = 50'000;
  const std::optional<size_t> block = c.graph.bodyOf(c.node);
  if (!block)
    throw c.error("has no body");
  const ForwardGraph &body = bodies_.try_emplace(*block, c.graph.program, *block).first->second;
  const std::string condition = c.node.input("Condition");
  for (int64_t round = 0;; ++round) {
    const std::optional<double> goesOn =
        c.numberOf(operandOf(find(condition), condition, c.node.label));
    if (!goesOn)
      throw c.error("has a condition that depends on the data")
          .fix("loop a number of times that follows from constants and fixed sizes");
    if (*goesOn == 0)
      return;
    unrolledNodes_ += std::ssize(body.nodes) + 1;
    if (unrolledNodes_ > kMostNodes)
      throw c.error("unrolls to more than {} ops", kMostNodes)
          .fix("shorten the sequence, with `max_length` under [data.inputs]");
    const ProgramContext inner{.graph = body,
                               .inputs = c.inputs,
                               .module = c.module,
                               .options = c.options,
                               .effects = c.effects,
                               .drawPrefix = fmt::format("{}.{}.", c.drawName(), round)};
    for (size_t index = 0; index < body.nodes.size(); ++index)
      addNode(inner, index, obeysStops);
  }
}

/// A node that changes nothing leaves its input's name alone.
void NodeImporter::nameValues(ValueId firstValue, const Strings &names, const Operands &results) {
  for (const Op &op : llvm::reverse(builder_.program().ops)) {
    if (op.results.empty())
      continue;
    if (op.results.front() < firstValue)
      break;
    builder_.rename(op.results.front(), fmt::format("{}:{}", builder_.origin, op.name()));
  }
  for (const auto [name, result] : llvm::zip(names, results))
    if (const auto *value = std::get_if<ValueId>(&result);
        value != nullptr && *value >= firstValue && !name.empty())
      builder_.rename(*value, name);
}

} // namespace shardc::ir::paddle
