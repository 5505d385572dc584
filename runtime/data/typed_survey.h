#pragma once

#include "runtime/data/survey.h"

/// Surveys of the formats whose values have types. The first file names the columns, and all are
/// read, up to a hundred million values.
namespace shardc::runtime {

FileSurvey surveyColumnar(const std::vector<std::string> &paths);
FileSurvey surveyJsonLines(const std::vector<std::string> &paths);

} // namespace shardc::runtime
