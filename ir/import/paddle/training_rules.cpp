#include "ir/import/paddle/training_parts.h"
#include "ir/ops/optimizer.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir::paddle {

namespace {

class OptimizerReader {
public:
  OptimizerReader(TrainingGraph &graph, const Node &node) : graph_(graph), node_(node) {}

  Recipe read() {
    optimizer_.kind = node_.type == "adamw" ? "adam" : node_.type;
    if (optimizer_.kind == "momentum")
      readMomentum();
    else if (optimizer_.kind == "adagrad")
      readAdagrad();
    else if (optimizer_.kind == "adam")
      readAdam();
    for (const std::string &slot : llvm::make_first_range(node_.inputs))
      if (!knownSlots_.contains(slot))
        throw graph_.refusal(node_,
                             fmt::format("takes `{}`, which shardc's optimizer lacks", slot));
    if (node_.output("ParamOut") != node_.input("Param"))
      throw graph_.refusal(node_, "does not write the parameter that it reads");
    return optimizer_;
  }

private:
  void setUnlessZero(const std::string &key, double value) {
    if (value != 0)
      optimizer_.settings[key] = value;
  }

  void expectOne(std::string_view attribute) const {
    if (numberOf(node_, attribute, 1) != 1)
      throw graph_.refusal(node_, fmt::format("has a `{}` other than 1", attribute));
  }

  /// The value that the state in this slot starts from, which is `usual` without a startup program.
  double startOf(const std::string &slot, double usual) {
    knownSlots_.insert(slot);
    return graph_.startupValue(node_.input(slot)).value_or(usual);
  }

  void expectStart(const std::string &slot, double usual) {
    if (const double start = startOf(slot, usual); start != usual)
      throw graph_.refusal(node_,
                           fmt::format("has '{}' start from {}, where shardc's optimizer has {}",
                                       node_.input(slot), start, usual));
  }

  void readMomentum() {
    optimizer_.settings["momentum"] = numberOf(node_, "mu");
    setUnlessZero("nesterov", numberOf(node_, "use_nesterov"));
    if (node_.get<std::string>("regularization_method") == "l2_decay")
      setUnlessZero("weight_decay", numberOf(node_, "regularization_coeff"));
    expectOne("rescale_grad");
    expectStart("Velocity", 0);
  }

  void readAdagrad() {
    optimizer_.settings["epsilon"] = numberOf(node_, "epsilon", 1e-6);
    setUnlessZero("initial_sum", startOf("Moment", 0));
  }

  void readAdam() {
    optimizer_.settings["epsilon"] = numberOf(node_, "epsilon", 1e-8);
    expectStart("Beta1Pow", optimizer_.settings["beta1"] = numberOf(node_, "beta1", 0.9));
    expectStart("Beta2Pow", optimizer_.settings["beta2"] = numberOf(node_, "beta2", 0.999));
    expectStart("Moment1", 0);
    expectStart("Moment2", 0);
    setUnlessZero(update_key::kLazy, numberOf(node_, "lazy_mode"));
    // For a row-sparse gradient, Paddle's CPU kernel advances the powers before it uses them.
    const Variable *gradient = graph_.program().find(node_.input("Grad"));
    if (gradient != nullptr && gradient->kind == VarType::SelectedRows)
      optimizer_.settings["steps_ahead"] = 1;
    if (numberOf(node_, "with_decay") != 0)
      setUnlessZero("decoupled_decay", numberOf(node_, "coeff", 0.01));
    expectOne("lr_ratio");
  }

  TrainingGraph &graph_;
  const Node &node_;
  std::set<std::string> knownSlots_{"Param", "Grad", "LearningRate"};
  Recipe optimizer_;
};

} // namespace

/// Up to 1.6, Adam's powers of its betas are advanced by `scale` ops of their own.
static void explainBetaPowers(TrainingGraph &graph, const Updates &updates) {
  std::map<std::string, double> betas;
  for (const Update &update : llvm::make_second_range(updates))
    if (update.optimizer.kind == "adam" && update.node->output("Beta1PowOut").empty()) {
      betas[update.node->input("Beta1Pow")] = update.optimizer.settings.at("beta1");
      betas[update.node->input("Beta2Pow")] = update.optimizer.settings.at("beta2");
    }
  for (const Node &node : graph.program().nodes())
    if (const auto beta = betas.find(node.input("X")); beta != betas.end() &&
                                                       factorOf(&node) == beta->second &&
                                                       node.output("Out") == beta->first) {
      graph.explain(node);
      betas.erase(beta);
    }
}

Updates readOptimizers(TrainingGraph &graph) {
  Updates updates;
  for (const Node &node : graph.program().nodes()) {
    if (!mayBeOptimizer(node.type))
      continue;
    const Update update{.node = &node, .optimizer = OptimizerReader(graph, node).read()};
    if (!updates.emplace(node.input("Param"), update).second)
      throw graph.refusal(node, fmt::format("updates '{}' a second time", node.input("Param")));
    graph.explain(node);
  }
  explainBetaPowers(graph, updates);
  return updates;
}

bool mayBeOptimizer(std::string_view type) {
  return llvm::is_contained({"sgd", "momentum", "adagrad", "adam", "adamw"}, type);
}

} // namespace shardc::ir::paddle
