#include "ir/import/onnx/summary.h"

#include "ir/import/onnx/lowering.h"
#include "ir/import/onnx/parameters.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir::onnx {

static std::vector<TensorSummary> summarize(const std::vector<ValueInfo> &values) {
  std::vector<TensorSummary> summaries;
  for (const ValueInfo &info : values) {
    std::vector<DeclaredDim> shape = info.shape.value_or(std::vector<DeclaredDim>{});
    std::ranges::replace(shape, DeclaredDim(""), DeclaredDim("?"));
    summaries.push_back({.name = info.name, .dtype = toString(info.type), .shape = shape});
  }
  return summaries;
}

static void countOps(const Graph &graph, std::map<std::string, int64_t> &counts) {
  for (const Node &node : graph.nodes) {
    ++counts[node.type];
    for (const Graph &subgraph : node.subgraphs)
      countOps(subgraph, counts);
  }
}

ModelSummary summarize(const Model &model) {
  ModelSummary summary{.inputs = summarize(model.graph.inputs),
                       .outputs = summarize(model.graph.outputs),
                       .unsupported = unsupportedOps(model.graph)};
  for (const FoundParameter &parameter : findParameters(model).parameters) {
    const Tensor &tensor = *parameter.tensor;
    summary.parameters.push_back({.name = parameter.name,
                                  .dtype = toString(tensor.type),
                                  .shape = {tensor.dims.begin(), tensor.dims.end()}});
  }
  countOps(model.graph, summary.ops);
  if (model.isCaptured())
    for (const Graph &graph : model.trainingGraphs) {
      countOps(graph, summary.ops);
      for (const std::string &op : unsupportedOps(graph))
        if (!llvm::is_contained(summary.unsupported, op))
          summary.unsupported.push_back(op);
    }
  return summary;
}

} // namespace shardc::ir::onnx
