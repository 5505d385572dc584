#pragma once

#include "ir/core/module.h"
#include "passes/analysis/cut_costs.h"

#include <vector>

/// The model's values as the stages of a job see them.
namespace shardc::passes {

/// The imported program whose values stages name, with only the outputs that the loss takes.
ir::Program stagedModel(const ir::Module &module);

/// For each value, whether any rank makes it for itself, so that it belongs to no stage: inputs,
/// constants, and the views and integers that come from those alone.
std::vector<bool> valuesOnEveryRank(const ir::Program &program);

/// A value that a stage may name, as if the first stage ended there.
struct CutPoint {
  std::string name;
  ir::Type type;
  CutCosts costs;
};

/// The cut points' names in the model's order, without the values inside an imported node.
ir::Strings cutNamesOf(const ir::Module &module);
/// The first `most` cut points. The embedding tables must be marked.
std::vector<CutPoint> cutPointsOf(const ir::Module &module, size_t most, BytesOfType bytesOf);

} // namespace shardc::passes
