#pragma once

#include "runtime/data/survey.h"
#include "tools/cli/init/model.h"

namespace shardc::tools {

/// A CSV file that would suit the model, for a job that has no data yet.
runtime::FileSurvey imagineFile(const ModelNeeds &model);

} // namespace shardc::tools
