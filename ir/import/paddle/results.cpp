#include "ir/import/paddle/results.h"

#include "ir/import/paddle/lowering.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir::paddle {

std::vector<VariableVersion> Results::all() const {
  std::vector<VariableVersion> versions = outputs;
  if (loss)
    versions.push_back(*loss);
  if (comparison)
    versions.insert(versions.end(), {comparison->prediction, comparison->label});
  return versions;
}

static bool onlyReports(const Node &node) {
  return llvm::is_contained({"auc", "accuracy", "top_k", "top_k_v2", "print"},
                            std::string_view(node.type));
}

/// The output that an op is run for, beside which it may have others, such as `XShape`.
static VariableVersion mainOutput(const ForwardGraph &graph, size_t index) {
  const Node &node = graph.nodes[index];
  if (const Lowering *lowering = findLowering(node.type))
    return graph.outputOf(index, lowering->outputs.front());
  const bool hasOut = node.outputs.empty() || node.outputs.contains("Out");
  return graph.outputOf(index, hasOut ? "Out" : node.outputs.begin()->first);
}

static std::optional<VariableVersion> findLoss(const ForwardGraph &graph) {
  for (const auto [index, node] : llvm::enumerate(graph.nodes))
    if ((node.role() & role::kLoss) != 0)
      return mainOutput(graph, index);
  return std::nullopt;
}

static std::optional<Comparison> metricAt(const ForwardGraph &graph, size_t index) {
  const Node &node = graph.nodes[index];
  if (node.type == "auc")
    return Comparison{graph.inputOf(index, "Predict"), graph.inputOf(index, "Label")};
  const std::optional<size_t> topK = graph.writerOf(graph.inputOf(index, "Indices"));
  if (node.type == "accuracy" && topK && graph.nodes[*topK].type.starts_with("top_k"))
    return Comparison{graph.inputOf(*topK, "X"), graph.inputOf(index, "Label")};
  return std::nullopt;
}

/// Paddle spells a squared or absolute error as a difference, of which one side is data.
static std::optional<Comparison> errorAt(const ForwardGraph &graph, size_t index) {
  const std::optional<size_t> difference = graph.writerOf(graph.inputOf(index, "X"));
  if (!difference || graph.nodes[*difference].type != "elementwise_sub")
    return std::nullopt;
  const VariableVersion x = graph.inputOf(*difference, "X"), y = graph.inputOf(*difference, "Y");
  if (graph.dependsOnState(x) == graph.dependsOnState(y))
    return std::nullopt;
  return graph.dependsOnState(x) ? Comparison{x, y} : Comparison{y, x};
}

static std::optional<Comparison> lossAt(const ForwardGraph &graph, size_t index) {
  const Node &node = graph.nodes[index];
  const auto compares = [&](const char *prediction, const char *label,
                            Activation activation = Activation::None) {
    return Comparison{graph.inputOf(index, prediction), graph.inputOf(index, label), activation};
  };
  if (node.type == "log_loss")
    return compares("Predicted", "Labels");
  if (node.type == "bce_loss" || node.type == "cross_entropy" || node.type == "cross_entropy2")
    return compares("X", "Label");
  if (node.type == "sigmoid_cross_entropy_with_logits")
    return compares("X", "Label", Activation::Sigmoid);
  if (node.type == "softmax_with_cross_entropy")
    return compares("Logits", "Label",
                    node.get<int64_t>("use_softmax", 1) != 0 ? Activation::Softmax
                                                             : Activation::None);
  if (node.type == "nll_loss")
    return compares("X", "Label", Activation::Exp);
  if (node.type == "huber_loss")
    return compares("X", "Y");
  return node.type == "square" || node.type == "abs" ? errorAt(graph, index) : std::nullopt;
}

static std::vector<Comparison> findComparisons(const ForwardGraph &graph,
                                               const std::vector<bool> &feedsLoss) {
  std::vector<Comparison> metrics, losses;
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    if (const std::optional<Comparison> metric = metricAt(graph, index))
      metrics.push_back(*metric);
    if (const std::optional<Comparison> loss = lossAt(graph, index); loss && feedsLoss[index])
      losses.push_back(*loss);
  }
  return metrics.empty() ? losses : metrics;
}

/// A target that is the same for every example, as in negative sampling, gives no metric.
static bool isFilled(const ForwardGraph &graph, const VariableVersion &label) {
  const std::optional<size_t> writer = graph.writerOf(label);
  return writer && graph.nodes[*writer].type.starts_with("fill_");
}

static std::vector<VariableVersion> fetchTargets(const ForwardGraph &graph) {
  std::multimap<int64_t, VariableVersion> byColumn;
  for (const auto [index, node] : llvm::enumerate(graph.nodes))
    if (node.type == "fetch")
      byColumn.emplace(node.get<int64_t>("col"), graph.inputOf(index, "X"));
  const auto versions = llvm::make_second_range(byColumn);
  return {versions.begin(), versions.end()};
}

/// Where nothing shows a prediction: the last value with a row for each example before the loss.
static std::vector<VariableVersion> lastByExample(const ForwardGraph &graph,
                                                  const std::vector<bool> &feedsLoss) {
  for (size_t index = graph.nodes.size(); index-- > 0;) {
    const VariableVersion version = mainOutput(graph, index);
    const Variable *variable = graph.program.find(version.name);
    if (feedsLoss[index] && variable != nullptr && !variable->dims.empty() &&
        variable->dims.front() < 0)
      return {version};
  }
  return {};
}

static std::vector<VariableVersion> unreadValues(const ForwardGraph &graph) {
  std::vector<bool> isRead(graph.nodes.size());
  for (const auto [index, node] : llvm::enumerate(graph.nodes))
    for (const std::string &name : namesIn(node.inputs))
      if (const std::optional<size_t> writer = graph.writerOf({name, index});
          writer && !onlyReports(node))
        isRead[*writer] = true;
  std::vector<VariableVersion> versions;
  for (const auto [index, node] : llvm::enumerate(graph.nodes))
    if (const VariableVersion version = mainOutput(graph, index);
        !isRead[index] && !onlyReports(node) && !suppliesData(node) &&
        graph.dependsOnState(version))
      versions.push_back(version);
  return versions;
}

/// An export may fetch a metric, which we compute in our own way from its prediction.
static void replaceMetrics(const ForwardGraph &graph, std::vector<VariableVersion> &versions) {
  for (VariableVersion &version : versions) {
    std::optional<size_t> writer = graph.writerOf(version);
    if (writer && graph.nodes[*writer].type == "scale")
      writer = graph.writerOf(graph.inputOf(*writer, "X"));
    if (const std::optional<Comparison> metric = writer ? metricAt(graph, *writer) : std::nullopt)
      version = metric->prediction;
  }
}

Results findResults(const ForwardGraph &graph) {
  Results results{.outputs = fetchTargets(graph), .loss = findLoss(graph)};
  replaceMetrics(graph, results.outputs);
  if (results.loss) {
    const std::vector<bool> feedsLoss = graph.neededBy({*results.loss});
    const std::vector<Comparison> comparisons = findComparisons(graph, feedsLoss);
    const auto scored = llvm::find_if(
        comparisons, [&](const Comparison &each) { return !isFilled(graph, each.label); });
    if (scored != comparisons.end())
      results.comparison = *scored;
    if (results.outputs.empty())
      for (const Comparison &comparison : comparisons)
        results.outputs.push_back(comparison.prediction);
    if (results.outputs.empty())
      results.outputs = lastByExample(graph, feedsLoss);
  }
  if (results.outputs.empty())
    results.outputs = results.loss ? std::vector{*results.loss} : unreadValues(graph);

  std::set<std::string> names;
  std::erase_if(results.outputs,
                [&](const VariableVersion &version) { return !names.insert(version.name).second; });
  return results;
}

} // namespace shardc::ir::paddle
