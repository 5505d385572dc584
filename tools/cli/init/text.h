#pragma once

#include "tools/cli/init/choice.h"

#include <string>
#include <vector>

namespace shardc::tools {

/// The commented job that `init` prints. `dataFile` is empty where the survey was imagined.
std::string jobText(const ModelNeeds &model, const runtime::FileSurvey &survey,
                    const std::vector<Choice> &choices, const std::string &dataFile);

} // namespace shardc::tools
