#include "ir/import/paddle/graph.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir::paddle {

std::vector<std::string> namesIn(const Node::Arguments &arguments) {
  std::vector<std::string> names;
  for (const auto &[slot, variables] : arguments)
    llvm::append_range(names, variables);
  return names;
}

bool suppliesData(const Node &node) { return node.type == "feed" || node.type == "read"; }

static bool takesOnlyShapes(const Node &node) {
  return node.type == "shape" || node.type == "size" || node.type.ends_with("_like");
}

std::vector<std::string> namesWritten(const Node &node) {
  if (suppliesData(node))
    return {};
  // 2.x also lists the statistics, which the op only reads.
  if (node.type == "data_norm")
    return {node.output("Y"), node.output("Means"), node.output("Scales")};
  // The running statistics move when the step ends, so no later node sees them change.
  if (node.type.ends_with("batch_norm"))
    return {node.output("Y"), node.output("SavedMean"), node.output("SavedVariance")};
  return namesIn(node.outputs);
}

std::vector<std::string> namesRead(const Node &node) {
  std::vector<std::string> names = namesIn(node.inputs);
  // A write to an array keeps the other items, and a loop may leave its outputs as they were.
  if (node.type == "write_to_array" || node.type == "while")
    llvm::append_range(names, namesIn(node.outputs));
  return names;
}

ForwardGraph::ForwardGraph(const Program &program, size_t block) : program(program), block(block) {
  for (const Node &node : program.blocks[block].nodes) {
    if (!node.isForward())
      continue;
    const size_t index = nodes.size();
    nodes.push_back(node);
    dependsOnState_.push_back(llvm::any_of(namesRead(node), [&](const auto &name) {
      return !suppliesData(node) && !takesOnlyShapes(node) && dependsOnState({name, index});
    }));
    for (const std::string &name : namesWritten(node))
      if (!name.empty())
        writers_[name].push_back(index);
  }
}

std::optional<size_t> ForwardGraph::writerOf(const VariableVersion &version) const {
  const auto found = writers_.find(version.name);
  if (found == writers_.end())
    return std::nullopt;
  const auto later = std::ranges::lower_bound(found->second, version.before);
  return later == found->second.begin() ? std::nullopt : std::optional(*std::prev(later));
}

VariableVersion ForwardGraph::inputOf(size_t node, std::string_view slot) const {
  return {.name = nodes[node].input(slot), .before = node};
}

VariableVersion ForwardGraph::outputOf(size_t node, std::string_view slot) const {
  return {.name = nodes[node].output(slot), .before = node + 1};
}

std::optional<size_t> ForwardGraph::bodyOf(const Node &node) const {
  const auto body = static_cast<size_t>(node.get<int64_t>("sub_block"));
  return node.type == "while" && body > block && body < program.blocks.size() ? std::optional(body)
                                                                              : std::nullopt;
}

std::vector<bool> ForwardGraph::neededBy(const std::vector<VariableVersion> &versions) const {
  std::vector<bool> needed(nodes.size());
  const auto need = [&](const VariableVersion &version) {
    if (const std::optional<size_t> writer = writerOf(version))
      needed[*writer] = true;
  };
  llvm::for_each(versions, need);
  for (size_t index = nodes.size(); index-- > 0;)
    if (needed[index])
      for (const std::string &name : namesRead(nodes[index]))
        need({name, index});
  return needed;
}

bool ForwardGraph::dependsOnState(const VariableVersion &version) const {
  if (const std::optional<size_t> writer = writerOf(version))
    return dependsOnState_[*writer];
  const Variable *variable = program.find(version.name);
  return variable != nullptr && variable->persistable;
}

} // namespace shardc::ir::paddle
