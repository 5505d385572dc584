#pragma once

#include "runtime/data/survey.h"

/// What `init` reads from the names of columns, inputs and outputs.
namespace shardc::tools {

using SurveyedColumns = std::vector<const runtime::ColumnSurvey *>;
using NameWords = std::vector<std::string>;

/// In lower case: "userID_2" gives user, id and 2. A type such as RecBole's ":token" is dropped.
NameWords wordsOfName(std::string_view name);

enum class NameHint : uint8_t {
  None,
  /// The name says "label".
  Label,
  /// What models often predict, such as "click" or "rating".
  Outcome,
  /// As often a feature as an outcome, such as "score".
  WeakOutcome,
  Id,
  Number,
  /// A time or a row's number, which is neither a label nor a feature as it stands.
  Bookkeeping,
};
NameHint hintOf(std::string_view name);

/// Whether the name describes a user or an occasion, as "is_male" and "weekend" do, and so is a
/// feature.
bool namesTrait(std::string_view name);

/// The columns that are called like the input, such as "user_id" for "user" and "x0" for "x".
/// Numbered ones come in the order of their numbers.
SurveyedColumns columnsNamedLike(const std::string &input, const runtime::FileSurvey &survey);

/// What an output predicts or a label holds: "click" for "p_ctr" and for "is_clicked". Empty for a
/// name such as "logit" or "label".
std::string taskOf(std::string_view name);
/// What an id names: "item" for "neg_item_id" and for "hist_items". Empty for a name such as
/// "seen".
std::string subjectOf(std::string_view name);

/// Whether the text means yes, as "Y" and ">50K" do, or no. Empty for any other.
std::optional<bool> meansYes(std::string_view text);

} // namespace shardc::tools
