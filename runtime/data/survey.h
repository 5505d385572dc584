#pragma once

#include "ir/core/job.h"
#include "runtime/data/text/column_survey.h"

/// What a data file holds, found without a job.
namespace shardc::runtime {

struct FileSurvey {
  /// The format and its keys. `columns` is set where the file names none and the job must.
  ir::DataSpec spec;
  /// The columns that a job can name.
  std::vector<ColumnSurvey> columns;
  int64_t rows = 0;
  bool isColumnar = false;
};

/// Of CSV or slots, it reads the first file that is not empty, up to its first GiB. Throws if there
/// is no row.
FileSurvey surveyFiles(std::vector<std::string> paths);

} // namespace shardc::runtime
