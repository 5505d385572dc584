#include "ir/import/paddle/training_parts.h"
#include "ir/ops/optimizer.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir::paddle {

namespace {

/// A variable as one op sees it: later ops may overwrite it.
struct VariableUse {
  std::string name;
  const Node *user = nullptr;
};

/// The gradients that are scaled by one `max / max(norm, max)`.
struct ClipGroup {
  double number = 0, most = 0;
  std::multiset<std::string> measured, scaled;
};

/// Follows each update's gradient back to where the backward ops left it.
class GradientTracer {
public:
  explicit GradientTracer(TrainingGraph &graph) : graph_(graph) {}

  void trace(const std::string &parameter, Update &update) {
    VariableUse gradient = inputOf(*update.node, "Grad");
    gradient = passRegulariser(gradient, parameter, update.optimizer);
    gradient = passClip(gradient, update.optimizer);
    if (!isRaw(gradient) || gradient.name != gradientName(parameter)) {
      const Node *writer = writerOf(gradient);
      throw graph_.refusal(writer != nullptr ? *writer : *update.node,
                           fmt::format("makes the gradient of '{}' in a way that is neither a clip "
                                       "nor, after it, a regulariser",
                                       parameter));
    }
  }

  void checkGroups() const {
    for (const auto &[scale, group] : groups_)
      if (group.measured != group.scaled)
        throw graph_.refusal(*scale, "clips other gradients than those whose norm it takes");
  }

private:
  static VariableUse inputOf(const Node &node, std::string_view slot = "X") {
    return {.name = node.input(slot), .user = &node};
  }
  const Node *writerOf(const VariableUse &use) const {
    return graph_.writerOf(use.name, *use.user);
  }

  /// Whether a backward op wrote the gradient. The role alone does not say: Paddle's transpiler
  /// gives that role to the clip's ops too.
  bool isRaw(const VariableUse &gradient) const {
    const Node *writer = writerOf(gradient);
    return writer != nullptr && writer->role() == role::kBackward && graph_.isExplained(*writer) &&
           !passed_.contains(writer);
  }

  void pass(const Node &node) {
    graph_.explain(node);
    passed_.insert(&node);
  }

  VariableUse passRegulariser(const VariableUse &gradient, const std::string &parameter,
                              Recipe &optimizer) {
    const Node *sum = writerOf(gradient);
    if (sum == nullptr || isRaw(gradient) || (sum->type != "sum" && sum->type != "elementwise_add"))
      return gradient;
    const Strings terms = namesIn(sum->inputs);
    const Node *scale = terms.size() == 2 ? graph_.writerOf(terms[1], *sum) : nullptr;
    const std::optional<double> coefficient = factorOf(scale);
    if (!coefficient)
      return gradient;
    const Node *sign = graph_.source(*scale, "X", {"sign"});
    const VariableUse weights = inputOf(sign != nullptr ? *sign : *scale);
    if (weights.name != parameter || writerOf(weights) != nullptr)
      return gradient;
    optimizer.settings[sign != nullptr ? "l1_decay" : "weight_decay"] += *coefficient;
    for (const Node *node : {sum, scale, sign})
      if (node != nullptr)
        pass(*node);
    return {.name = terms[0], .user = sum};
  }

  VariableUse passClip(const VariableUse &gradient, Recipe &optimizer) {
    const Node *clip = writerOf(gradient);
    if (clip == nullptr)
      return gradient;
    if (clip->type == "clip" && clip->inputs.size() == 1) {
      optimizer.settings["clip_low"] = numberOf(*clip, "min");
      optimizer.settings["clip_high"] = numberOf(*clip, "max");
    } else if (clip->type == "clip_by_norm") {
      optimizer.settings[update_key::kClipNorm] = positiveBound(*clip, numberOf(*clip, "max_norm"));
    } else if (clip->type == "elementwise_mul" &&
               graph_.source(*clip, "Y", {"elementwise_div"}) != nullptr) {
      ClipGroup &group = groupOf(*writerOf(inputOf(*clip, "Y")));
      group.scaled.insert(clip->input("X"));
      optimizer.settings[update_key::kClipGlobalNorm] = group.most;
      if (group.number != 0)
        optimizer.settings[update_key::kClipGroup] = group.number;
    } else {
      return gradient;
    }
    pass(*clip);
    return inputOf(*clip);
  }

  double positiveBound(const Node &node, double most) const {
    if (most > 0)
      return most;
    throw graph_.refusal(node, fmt::format("clips to a norm of {}", most));
  }

  Error notANorm(const Node &node) const {
    return graph_.refusal(node, "scales gradients, but not as a clip by their global norm does");
  }

  /// Accounts for the op behind one of `user`'s slots, which must have one of these types.
  const Node &passSource(const Node &user, std::string_view slot,
                         llvm::ArrayRef<std::string_view> types) {
    const Node *node = graph_.source(user, slot, types);
    if (node == nullptr)
      throw notANorm(user);
    pass(*node);
    return *node;
  }

  ClipGroup &groupOf(const Node &scale) {
    const auto [entry, isNew] = groups_.try_emplace(&scale);
    ClipGroup &group = entry->second;
    if (!isNew)
      return group;
    pass(scale);
    const Node &larger = passSource(scale, "Y", {"elementwise_max"});
    const bool normIsFirst = graph_.source(larger, "X", {"sqrt"}) != nullptr;
    const std::optional<double> most = constantOf(&passSource(scale, "X", {"fill_constant"}));
    if (!most ||
        most != constantOf(&passSource(larger, normIsFirst ? "Y" : "X", {"fill_constant"})))
      throw notANorm(scale);
    group.number = static_cast<double>(groups_.size() - 1);
    group.most = positiveBound(scale, *most);
    passSumOfSquares(passSource(larger, normIsFirst ? "X" : "Y", {"sqrt"}), group);
    return group;
  }

  static bool sumsEverything(const Node &node) {
    return node.type == "reduce_sum" &&
           (numberOf(node, "reduce_all") != 0 || node.get<std::vector<int64_t>>("dim").empty());
  }

  /// 1.x squares and then reduces each gradient, where 2.x has one op for both.
  void passSumOfSquares(const Node &root, ClipGroup &group) {
    std::vector<VariableUse> terms{inputOf(root)};
    while (!terms.empty()) {
      const VariableUse term = terms.back();
      terms.pop_back();
      const Node *node = writerOf(term);
      if (node == nullptr || passed_.contains(node))
        throw notANorm(*term.user);
      pass(*node);
      if (node->type == "squared_l2_norm")
        group.measured.insert(passMerging(inputOf(*node)));
      else if (sumsEverything(*node) && graph_.source(*node, "X", {"square"}) != nullptr)
        group.measured.insert(passMerging(inputOf(passSource(*node, "X", {"square"}))));
      else if (node->type == "sum" || node->type == "stack" || sumsEverything(*node))
        for (const std::string &name : namesIn(node->inputs))
          terms.push_back({.name = name, .user = node});
      else
        throw notANorm(*node);
    }
  }

  /// A row-sparse gradient has its duplicate rows summed before it is squared.
  std::string passMerging(VariableUse gradient) {
    if (graph_.source(*gradient.user, "X", {"get_tensor_from_selected_rows"}) != nullptr) {
      const Node &rows = passSource(*gradient.user, "X", {"get_tensor_from_selected_rows"});
      gradient = inputOf(passSource(rows, "X", {"merge_selected_rows"}));
    }
    if (!isRaw(gradient))
      throw notANorm(*gradient.user);
    return gradient.name;
  }

  TrainingGraph &graph_;
  std::set<const Node *> passed_;
  std::map<const Node *, ClipGroup> groups_;
};

} // namespace

void readGradientChanges(TrainingGraph &graph, Updates &updates) {
  GradientTracer tracer(graph);
  for (auto &[parameter, update] : updates)
    tracer.trace(parameter, update);
  tracer.checkGroups();
}

bool mayChangeGradient(std::string_view type) {
  return llvm::is_contained({"clip", "clip_by_norm", "elementwise_add", "elementwise_div",
                             "elementwise_max", "elementwise_mul", "fill_constant",
                             "get_tensor_from_selected_rows", "merge_selected_rows", "reduce_sum",
                             "scale", "sign", "sqrt", "square", "squared_l2_norm", "stack", "sum"},
                            type);
}

} // namespace shardc::ir::paddle
