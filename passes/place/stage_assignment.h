#pragma once

#include "ir/core/module.h"

#include <map>
#include <string>
#include <vector>

namespace shardc::passes {

/// Which stage makes each value of the model, and holds each parameter.
struct StageAssignment {
  /// Each stage follows the stages that it needs. The numbers below are indices into this list.
  std::vector<ir::StageSpec> stages;
  /// A value that every rank makes for itself, or that the loss does not need, has no stage.
  std::map<std::string, int> stageOfValue;
  std::map<std::string, int> stageOfParameter;

  int last() const { return static_cast<int>(stages.size()) - 1; }
  int rankHolding(const std::string &parameter) const {
    return stages[stageOfParameter.at(parameter)].rank;
  }
};

/// An op belongs to the first stage that needs it, where a stage's needs end at the outputs of the
/// others. Throws, naming a stage, unless the job's stages fit the model and the cluster.
StageAssignment assignStages(const ir::Module &module);

} // namespace shardc::passes
