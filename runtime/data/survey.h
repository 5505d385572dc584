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
};

/// Reads up to the file's first GiB of text. Throws if it has no row.
FileSurvey surveyFile(const std::string &path);

} // namespace shardc::runtime
