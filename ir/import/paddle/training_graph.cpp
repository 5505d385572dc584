#include "ir/import/paddle/training_graph.h"

#include <llvm/ADT/STLExtras.h>

#include <cstdlib>

namespace shardc::ir::paddle {

TrainingGraph::TrainingGraph(const Program &main, const Program *startup, const SavedValues &saved)
    : main_(main), saved_(saved) {
  for (const Node &node : main.nodes())
    for (const std::string &name : namesIn(node.outputs))
      writers_[name].push_back(&node);
  if (startup != nullptr)
    for (const Node &node : startup->nodes())
      for (const std::string &name : namesIn(node.outputs))
        startupWriters_[name] = &node;
}

const Node *TrainingGraph::writerOf(std::string_view name, const Node &user) const {
  const auto found = writers_.find(name);
  if (found == writers_.end())
    return nullptr;
  const auto later = std::ranges::lower_bound(found->second, &user);
  return later == found->second.begin() ? nullptr : *std::prev(later);
}

const Node *TrainingGraph::source(const Node &user, std::string_view slot,
                                  llvm::ArrayRef<std::string_view> types) const {
  const Node *writer = writerOf(user.input(slot), user);
  return writer != nullptr && llvm::is_contained(types, writer->type) ? writer : nullptr;
}

std::optional<double> TrainingGraph::startupValue(const std::string &name) const {
  const auto writer = startupWriters_.find(name);
  if (writer == startupWriters_.end())
    return std::nullopt;
  if (const std::optional<double> value = constantOf(writer->second))
    return value;
  throw badInput(main_.file, "the startup program sets '{}' with {}, where a constant is needed",
                 name, writer->second->label)
      .fix("start learning rates, counters and accumulators from a constant");
}

Error TrainingGraph::refusal(const Node &node, std::string_view why) const {
  return badInput(main_.file, "{} {}", node.label, why)
      .fix("save the program before `minimize` and give the job an [optimizer], or keep to what "
           "docs/reference/paddle-training.md lists");
}

std::vector<std::string> namesIn(const Node::Arguments &arguments, std::string_view slot) {
  const auto found = arguments.find(slot);
  return found == arguments.end() ? std::vector<std::string>() : found->second;
}

double numberOf(const Node &node, std::string_view attribute, double fallback) {
  const auto found = node.attributes.find(attribute);
  if (found == node.attributes.end())
    return fallback;
  if (const auto *integer = std::get_if<int64_t>(&found->second))
    return static_cast<double>(*integer);
  const auto value = static_cast<float>(node.get<double>(attribute, fallback));
  return std::strtod(fmt::format("{}", value).c_str(), nullptr);
}

std::optional<double> constantOf(const Node *node) {
  if (node == nullptr || node->type != "fill_constant" || !node->inputs.empty())
    return std::nullopt;
  return numberOf(*node, "value");
}

std::optional<double> factorOf(const Node *node) {
  if (node == nullptr || node->type != "scale" || node->inputs.size() != 1 ||
      numberOf(*node, "bias") != 0)
    return std::nullopt;
  return numberOf(*node, "scale", 1);
}

} // namespace shardc::ir::paddle
