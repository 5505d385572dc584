#include "ir/import/paddle/parameters.h"

#include "ir/import/paddle/pairs.h"
#include "ir/support/error.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir::paddle {

static Shape shapeOf(const std::string &file, const Variable &variable) {
  if (variable.dtype != VarType::Float32)
    throw badInput(file, "the persistable variable '{}' is not float32", variable.name)
        .fix("build the model in float32");
  const Shape shape(variable.dims.begin(), variable.dims.end());
  if (const auto problem = shapeProblem(shape))
    throw badInput(file, "the parameter '{}' cannot have the shape {}: {}", variable.name,
                   toString(shape), *problem)
        .fix("give it a smaller size; that of a sparse_embedding does not limit its ids");
  return shape;
}

static std::set<std::string> stateRead(const ForwardGraph &graph, const std::vector<bool> &needed) {
  std::set<std::string> names;
  for (const auto [index, node] : llvm::enumerate(graph.nodes))
    for (const std::string &name : namesIn(node.inputs)) {
      const VariableVersion version{.name = name, .before = index};
      if (!needed[index] || graph.writerOf(version) || !graph.dependsOnState(version))
        continue;
      if (const std::optional<size_t> writer = graph.writerOf({name, graph.nodes.size()}))
        throw badInput(graph.program.file, "{} overwrites '{}', which the next step would read",
                       graph.nodes[*writer].label, name)
            .fix("let only the optimizer change persistable variables");
      names.insert(name);
    }
  return names;
}

void addParameters(Module &module, const ForwardGraph &graph, const std::vector<bool> &needed,
                   const GradientReach &gradients) {
  const Strings trainable = parameterNames(graph.program);
  std::set<std::string> names = stateRead(graph, needed);
  for (const std::string &name : trainable)
    if (!graph.isWritten(name))
      names.insert(name);
  for (const std::string &name : names)
    module.parameters.push_back(
        {.name = name,
         .shape = shapeOf(module.file, *graph.program.find(name)),
         .frozen = !gradients.reaches(name) ||
                   (!gradients.isFromBackward() && !std::ranges::binary_search(trainable, name))});
}

} // namespace shardc::ir::paddle
