#pragma once

#include "tools/cli/init/choice.h"

/// How `init` chooses a file's columns for a model's inputs.
namespace shardc::tools {

/// Gives a choice for each input, and then for the label of each output that gets a loss. Adds to
/// `survey` the slots that it lacks. Throws if too few columns fit the inputs.
std::vector<Choice> chooseColumns(const ModelNeeds &model, runtime::FileSurvey &survey,
                                  const std::string &file);

} // namespace shardc::tools
