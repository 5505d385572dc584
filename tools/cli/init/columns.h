#pragma once

#include "tools/cli/init/model.h"
#include "tools/cli/init/names.h"

#include <set>

/// How `init` chooses a file's columns for a model's inputs.
namespace shardc::tools {

/// The entry that weighs each loss's examples, where the file has such a column.
inline constexpr const char *kSampleWeight = "sample_weight";

struct Choice {
  Need need;
  SurveyedColumns columns;
  /// Whether each column is a list, and not a fixed number of values.
  bool areLists = false;
  bool isByName = false;
  /// Of the label of a loss: its output.
  std::optional<ScoredOutput> output;
  /// What the user must settle before the job may run, or empty.
  std::string doubt;
};

/// A file's columns, while they are being given out.
struct ColumnPool {
  const runtime::FileSurvey &survey;
  /// Whether the file's own names say nothing, so that only the order of its columns does.
  bool isPositional = false;
  std::set<const runtime::ColumnSurvey *> used;

  /// Whether it is a time or a row's number.
  bool isBookkeeping(const runtime::ColumnSurvey &column) const;
  /// The columns that are neither used nor bookkeeping, in the file's order.
  SurveyedColumns spare() const;
};

/// A CSV file that would suit the model, for a job that has no data yet.
runtime::FileSurvey imagineFile(const ModelNeeds &model);

/// Gives a choice for each input, and then for the label of each output that gets a loss. Adds to
/// `survey` the slots that it lacks. Throws if too few columns fit the inputs.
std::vector<Choice> chooseColumns(const ModelNeeds &model, runtime::FileSurvey &survey,
                                  const std::string &file);

/// Whether whole numbers in the column would all be rows of the table that this place looks up.
bool fitsRows(const runtime::ColumnSurvey &column, const ir::ElementUse &use);

/// For a message, and no more than a few.
std::string quotedNamesOf(const SurveyedColumns &columns);

} // namespace shardc::tools
