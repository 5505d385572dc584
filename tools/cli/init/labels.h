#pragma once

#include "tools/cli/init/columns.h"

/// How `init` chooses labels and losses. What is not clear becomes a doubt, which stops the run.
namespace shardc::tools {

/// A label without columns for each of the model's outputs.
std::vector<Choice> openLabelsOf(const ModelNeeds &model);

/// Gives columns to the labels among `choices`. Call it once the inputs have those of their names.
void chooseLabels(std::vector<Choice> &choices, ColumnPool &pool);
/// Doubts the labels that a column which is left over could equally be, and drops the outputs for
/// which there is none. Call it once all inputs have their columns.
void reviewLabels(std::vector<Choice> &choices, const ColumnPool &pool);

struct LossChoice {
  ir::LossKind kind = ir::LossKind::BceWithLogits;
  std::string doubt;
};
LossChoice lossFor(const Choice &label);

/// How the cells of a label of two values become 0 and 1.
struct Polarity {
  /// Empty where the cells are read as numbers.
  std::vector<std::string> positive;
  bool isSure = true;
};
Polarity polarityOf(const Choice &label);

} // namespace shardc::tools
