#include "ir/import/onnx/pairs.h"

#include "ir/core/comm_context.h"
#include "ir/core/type.h"
#include "ir/import/onnx/bag_loops.h"
#include "ir/import/onnx/parameters.h"
#include "ir/support/error.h"

#include <llvm/ADT/STLExtras.h>

#include <set>

namespace shardc::ir::onnx {

namespace {

struct Uses {
  std::set<std::string> byExample, byRow, whole;

  void add(const Graph &graph) {
    for (const ValueInfo &input : graph.inputs)
      byExample.insert(input.name);
    for (const Node &node : graph.nodes) {
      if (node.type == "Shape" || node.type == "Size")
        continue;
      // CastLike reads only the type of its second input.
      const auto inputs =
          llvm::ArrayRef(node.inputs)
              .drop_back(node.type == "CastLike" && node.inputs.size() == 2 ? 1 : 0);
      for (const auto [index, input] : llvm::enumerate(inputs)) {
        (index == 0 && choosesRows(node) ? byRow : whole).insert(input);
        if (byExample.contains(input) || !node.subgraphs.empty())
          byExample.insert(node.outputs.begin(), node.outputs.end());
      }
      for (const Graph &subgraph : node.subgraphs)
        add(subgraph);
    }
    for (const ValueInfo &output : graph.outputs)
      whole.insert(output.name);
  }

  bool choosesRows(const Node &node) const {
    const auto *axis = node.findAttribute<int64_t>("axis");
    return node.type == kBagType || (node.type == "Gather" && (axis == nullptr || *axis == 0) &&
                                     byExample.contains(node.inputs.back()));
  }
};

} // namespace

std::vector<GradientPair> pairsOf(const Model &model) {
  Uses uses;
  uses.add(withBagNodes(model.graph));
  std::vector<GradientPair> pairs;
  for (const FoundParameter &found : findParameters(model).parameters) {
    if (found.isBuffer)
      continue;
    const Ints &dims = found.tensor->dims;
    if (const auto problem = shapeProblem(Shape(dims.begin(), dims.end())))
      throw badInput(model.file, "the parameter '{}' cannot be: {}", found.name, *problem)
          .fix("export the model again");
    pairs.push_back({.parameter = found.name,
                     .gradient = gradientName(found.name),
                     .shape = dims,
                     .isSparse = !dims.empty() && uses.byRow.contains(found.name) &&
                                 !uses.whole.contains(found.name)});
  }
  std::ranges::sort(pairs, {}, &GradientPair::parameter);
  return pairs;
}

} // namespace shardc::ir::onnx
