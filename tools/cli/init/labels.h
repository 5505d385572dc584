#pragma once

#include "tools/cli/init/choice.h"

/// How `init` chooses labels. What is not clear becomes a doubt, which stops the run.
namespace shardc::tools {

/// Assigns columns to the labels among `choices`. Call it after inputs have been matched by name.
void chooseLabels(std::vector<Choice> &choices, ColumnPool &pool);
/// Sets a doubt on each label that a spare column could equally be, and drops the outputs that have
/// no label. Call it once all inputs have their columns.
void reviewLabels(std::vector<Choice> &choices, const ColumnPool &pool);

} // namespace shardc::tools
