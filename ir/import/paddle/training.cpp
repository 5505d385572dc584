#include "ir/import/paddle/training.h"

#include "ir/support/error.h"

#include <set>

namespace shardc::ir::paddle {

static bool isRule(const Node &node) {
  return node.type == "sgd" || node.type == "adagrad" || node.type == "adam";
}

void readTraining(Module &module, const Program &main, const Program *startup,
                  const std::map<std::string, std::vector<float>> &saved) {
  for (const Node &node : main.nodes()) {
    if (node.isForward() || (node.role() & ~role::kLoss) == role::kBackward)
      continue;
    Parameter *parameter = module.findParameter(node.input("Param"));
    if (!isRule(node) || parameter == nullptr)
      throw badInput(main.file, "{} is no part of an optimizer that shardc knows", node.label);
    parameter->update.kind = node.type;
    for (const char *key : {"beta1", "beta2", "epsilon"})
      if (node.attributes.contains(key))
        parameter->update.settings[key] = node.get<double>(key);
    if (const auto rate = saved.find(node.input("LearningRate")); rate != saved.end())
      parameter->update.settings["lr"] = rate->second.at(0);
    else if (startup != nullptr)
      for (const Node &fill : startup->nodes())
        if (fill.output("Out") == node.input("LearningRate"))
          parameter->update.settings["lr"] = fill.get<double>("value");
  }
}

std::vector<std::string> unsupportedTrainingOps(const Program &program) {
  std::set<std::string> types;
  for (const Node &node : program.nodes())
    if (!node.isForward() && (node.role() & ~role::kLoss) != role::kBackward && !isRule(node))
      types.insert(node.type);
  return {types.begin(), types.end()};
}

} // namespace shardc::ir::paddle
