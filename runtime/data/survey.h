#pragma once

#include "ir/job/job.h"

#include <limits>
#include <map>

/// What a data file holds, found without a job.
namespace shardc::runtime {

struct ColumnSurvey {
  std::string name;
  /// What separates a list's values in a CSV cell, or empty.
  std::string split;
  /// Of all values but the gaps.
  bool isNumeric = true, isWhole = true;
  double least = std::numeric_limits<double>::infinity(), most = -least;
  /// Whether some row has no value, or a word such as NA.
  bool hasGaps = false;
  /// The values in a row that has any.
  int64_t shortest = std::numeric_limits<int64_t>::max(), longest = 0;
  /// How often each of the first three distinct texts comes, which tells a column of two.
  std::map<std::string, int64_t> texts;

  bool isList() const { return !split.empty() || shortest < longest; }
};

struct FileSurvey {
  /// The format and its keys. `columns` is set where the file names none and the job must.
  ir::DataSpec spec;
  /// Those that a job can name.
  std::vector<ColumnSurvey> columns;
  int64_t rows = 0;
  bool isWholeFile = true;
};

/// Reads the file's first 64 MiB. Throws if it has no row.
FileSurvey surveyFile(const std::string &path);

} // namespace shardc::runtime
