#pragma once

#include "ir/core/module.h"
#include "ir/import/common/options.h"
#include "ir/import/paddle/training_graph.h"

/// The parts of readTraining. Each explains the ops that it understands, and its `may...` function
/// says whether an op of that type can be one of them.
namespace shardc::ir::paddle {

/// An optimizer's op, and the settings that have been found for it so far.
struct Update {
  const Node *node = nullptr;
  Recipe optimizer;
};
/// By parameter.
using Updates = std::map<std::string, Update>;

/// Explains the ops that only carry gradients back through the forward ops.
void explainBackward(TrainingGraph &graph);
bool mayBeBackward(std::string_view type);

/// The update ops, with each optimizer's own settings.
Updates readOptimizers(TrainingGraph &graph);
bool mayBeOptimizer(std::string_view type);

/// Adds what happens to each gradient before its optimizer: a clip, and then a regulariser.
void readGradientChanges(TrainingGraph &graph, Updates &updates);
bool mayChangeGradient(std::string_view type);

/// Adds each optimizer's learning rate, and gives the module model.schedule if that rate changes.
void readLearningRates(TrainingGraph &graph, Updates &updates, Module &module);
bool mayBeSchedule(std::string_view type);

/// Gives each parameter the saved state of its optimizer, unless the job names another `rule`.
///
/// Needs: the parameters' `update`.
void loadOptimizerState(const TrainingGraph &graph, const Updates &updates, Module &module,
                        const ImportOptions &options);

} // namespace shardc::ir::paddle
