#pragma once

#include "tools/cli/init/model.h"
#include "tools/cli/init/names.h"

#include <set>

/// What `init` has decided about each input, and which columns are still free.
namespace shardc::tools {

/// The entry that weighs each loss's examples, where the file has such a column.
inline constexpr const char *kSampleWeight = "sample_weight";

struct Choice {
  Need need;
  SurveyedColumns columns;
  /// Whether each column is a list, and not a fixed number of values.
  bool areLists = false;
  bool isByName = false;
  /// For the label of a loss, the output that it is compared with.
  std::optional<ScoredOutput> output;
  /// What the user must settle before the job may run, or empty.
  std::string doubt;
};

/// A file's columns, and which of them have been assigned.
struct ColumnPool {
  const runtime::FileSurvey &survey;
  /// Whether the file's own names say nothing, so that only the order of its columns does.
  bool isPositional = false;
  std::set<const runtime::ColumnSurvey *> used;

  /// Whether the column holds times or row numbers.
  bool isBookkeeping(const runtime::ColumnSurvey &column) const;
  /// The columns that are neither used nor bookkeeping, in the file's order.
  SurveyedColumns spare() const;
};

/// A choice with no columns yet for each of the model's inputs, and then for each output's label.
std::vector<Choice> openChoices(const ModelNeeds &model);

/// Whether all the column's values are rows of the embedding table that this element indexes.
bool fitsRows(const runtime::ColumnSurvey &column, const ir::ElementUse &use);

/// The first few names, quoted for a message.
std::string quotedNamesOf(const SurveyedColumns &columns);

} // namespace shardc::tools
