#include "ir/import/paddle/results.h"

#include "ir/import/paddle/lowering.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir::paddle {

std::vector<Reading> Results::all() const {
  std::vector<Reading> readings = outputs;
  if (loss)
    readings.push_back(*loss);
  if (comparison)
    readings.insert(readings.end(), {comparison->prediction, comparison->label});
  return readings;
}

static bool onlyReports(const Node &node) {
  return llvm::is_contained({"auc", "accuracy", "top_k", "top_k_v2", "print"},
                            std::string_view(node.type));
}

/// The output that an op is run for, beside which it may have others, such as `XShape`.
static Reading mainOutput(const ForwardGraph &graph, size_t index) {
  const Node &node = graph.nodes[index];
  if (const Lowering *lowering = findLowering(node.type))
    return graph.outputOf(index, lowering->outputs.front());
  const bool hasOut = node.outputs.empty() || node.outputs.contains("Out");
  return graph.outputOf(index, hasOut ? "Out" : node.outputs.begin()->first);
}

static std::optional<Reading> findLoss(const ForwardGraph &graph) {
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
  const Reading x = graph.inputOf(*difference, "X"), y = graph.inputOf(*difference, "Y");
  if (graph.dependsOnState(x) == graph.dependsOnState(y))
    return std::nullopt;
  return graph.dependsOnState(x) ? Comparison{x, y} : Comparison{y, x};
}

static std::optional<Comparison> lossAt(const ForwardGraph &graph, size_t index) {
  const Node &node = graph.nodes[index];
  const auto compares = [&](const char *prediction, const char *label, Link link = Link::None) {
    return Comparison{graph.inputOf(index, prediction), graph.inputOf(index, label), link};
  };
  if (node.type == "log_loss")
    return compares("Predicted", "Labels");
  if (node.type == "bce_loss" || node.type == "cross_entropy" || node.type == "cross_entropy2")
    return compares("X", "Label");
  if (node.type == "sigmoid_cross_entropy_with_logits")
    return compares("X", "Label", Link::Sigmoid);
  if (node.type == "softmax_with_cross_entropy")
    return compares("Logits", "Label",
                    node.get<int64_t>("use_softmax", 1) != 0 ? Link::Softmax : Link::None);
  if (node.type == "nll_loss")
    return compares("X", "Label", Link::Exp);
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
static bool isFilled(const ForwardGraph &graph, const Reading &label) {
  const std::optional<size_t> writer = graph.writerOf(label);
  return writer && graph.nodes[*writer].type.starts_with("fill_");
}

static std::vector<Reading> fetchTargets(const ForwardGraph &graph) {
  std::multimap<int64_t, Reading> byColumn;
  for (const auto [index, node] : llvm::enumerate(graph.nodes))
    if (node.type == "fetch")
      byColumn.emplace(node.get<int64_t>("col"), graph.inputOf(index, "X"));
  const auto readings = llvm::make_second_range(byColumn);
  return {readings.begin(), readings.end()};
}

/// Where nothing shows a prediction: the last value with a row for each example before the loss.
static std::vector<Reading> lastByExample(const ForwardGraph &graph,
                                          const std::vector<bool> &feedsLoss) {
  for (size_t index = graph.nodes.size(); index-- > 0;) {
    const Reading reading = mainOutput(graph, index);
    const Variable *variable = graph.program.find(reading.name);
    if (feedsLoss[index] && variable != nullptr && !variable->dims.empty() &&
        variable->dims.front() < 0)
      return {reading};
  }
  return {};
}

static std::vector<Reading> unreadValues(const ForwardGraph &graph) {
  std::vector<bool> isRead(graph.nodes.size());
  for (const auto [index, node] : llvm::enumerate(graph.nodes))
    for (const std::string &name : namesIn(node.inputs))
      if (const std::optional<size_t> writer = graph.writerOf({name, index});
          writer && !onlyReports(node))
        isRead[*writer] = true;
  std::vector<Reading> readings;
  for (const auto [index, node] : llvm::enumerate(graph.nodes))
    if (const Reading reading = mainOutput(graph, index); !isRead[index] && !onlyReports(node) &&
                                                          !suppliesData(node) &&
                                                          graph.dependsOnState(reading))
      readings.push_back(reading);
  return readings;
}

/// An export may fetch a metric, which we compute in our own way from its prediction.
static void replaceMetrics(const ForwardGraph &graph, std::vector<Reading> &readings) {
  for (Reading &reading : readings) {
    std::optional<size_t> writer = graph.writerOf(reading);
    if (writer && graph.nodes[*writer].type == "scale")
      writer = graph.writerOf(graph.inputOf(*writer, "X"));
    if (const std::optional<Comparison> metric = writer ? metricAt(graph, *writer) : std::nullopt)
      reading = metric->prediction;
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
                [&](const Reading &reading) { return !names.insert(reading.name).second; });
  return results;
}

} // namespace shardc::ir::paddle
