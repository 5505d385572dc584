#include "ir/import/onnx/lowering.h"

#include "ir/import/onnx/bag_loops.h"

#include <llvm/ADT/STLExtras.h>

#include <set>

namespace shardc::ir::onnx {

const Lowering *findLowering(std::string_view type) {
  static const auto table = [] {
    std::map<std::string_view, Lowering> byType;
    for (const auto family :
         {activationLowerings, bagLowerings, batchNormLowerings, constantLowerings,
          elementwiseLowerings, fillLowerings, gatherLowerings, indexingLowerings, logicLowerings,
          lossLowerings, matmulLowerings, normalizationLowerings, orderLowerings, randomLowerings,
          recurrentLowerings, reductionLowerings, reshapeLowerings, windowLowerings})
      for (const Lowering &lowering : family())
        byType.emplace(lowering.type, lowering);
    return byType;
  }();
  const auto found = table.find(type);
  return found == table.end() ? nullptr : &found->second;
}

/// `known` names the tensors that follow from constants and shapes alone.
static void collectUnsupported(const Graph &graph, std::set<std::string_view> &known,
                               std::set<std::string> &unsupported) {
  for (const Tensor &tensor : graph.initializers)
    if (!isFloatingPoint(tensor.type))
      known.insert(tensor.name);
  for (const Node &node : graph.nodes) {
    // CastLike reads only the type of its second input.
    const bool hasKnownInputs = llvm::all_of(
        llvm::ArrayRef(node.inputs).take_front(node.type == "CastLike" ? 1 : kAnyNumber),
        [&](const std::string &name) { return name.empty() || known.contains(name); });
    if (hasKnownInputs || node.type == "Shape" || node.type == "Size")
      known.insert(node.outputs.begin(), node.outputs.end());
    const Lowering *lowering = findLowering(node.type);
    if (lowering == nullptr || (lowering->onlyFolds && !hasKnownInputs))
      unsupported.insert(node.type);
    for (const Graph &subgraph : node.subgraphs)
      collectUnsupported(subgraph, known, unsupported);
  }
}

Strings unsupportedOps(const Graph &graph) {
  std::set<std::string_view> known;
  std::set<std::string> unsupported;
  const Graph withBags = withBagNodes(graph);
  collectUnsupported(withBags, known, unsupported);
  return {unsupported.begin(), unsupported.end()};
}

} // namespace shardc::ir::onnx
