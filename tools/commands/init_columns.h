#pragma once

#include "runtime/data/survey.h"
#include "tools/commands/init_model.h"

/// How `init` chooses a file's columns for a model's inputs and labels.
namespace shardc::tools {

using SurveyedColumns = std::vector<const runtime::ColumnSurvey *>;

struct Choice {
  Need need;
  SurveyedColumns columns;
  /// Whether each column is a list, and not a fixed number of values.
  bool areLists = false;
  bool isByName = false;
  /// Of the label of a loss: its output.
  std::optional<ScoredOutput> output;
};

/// The columns that are called like the input, such as "user_id" for "user" and "x0" for "x".
SurveyedColumns columnsNamedLike(const std::string &input, const runtime::FileSurvey &survey);

/// A CSV file that would suit the model, for a job that has no data yet.
runtime::FileSurvey imagineFile(const ModelNeeds &model);

/// Gives a choice for each input, and then for the label of the first output and of each other one
/// that has a likely label. Adds to `survey` the slots that it lacks. Throws if too few columns
/// fit.
std::vector<Choice> chooseColumns(const ModelNeeds &model, runtime::FileSurvey &survey,
                                  const std::string &file);

/// Whether it holds no more than two values, which a loss can take for 0 and 1.
bool isTwoValued(const runtime::ColumnSurvey &column);

} // namespace shardc::tools
