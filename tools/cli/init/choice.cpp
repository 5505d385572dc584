#include "tools/cli/init/choice.h"

#include "ir/support/text.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

namespace shardc::tools {

using runtime::ColumnSurvey;

bool ColumnPool::isBookkeeping(const ColumnSurvey &column) const {
  // Seconds or milliseconds since 1970, from 1985 to 2100.
  const auto holdsTimes = [&](double unit) {
    return column.least >= 4.7e8 * unit && column.most <= 4.1e9 * unit && !column.texts.empty();
  };
  const NameHint hint = hintOf(column.name);
  const bool mayBeTime = isPositional || llvm::is_contained(wordsOfName(column.name), "time");
  return hint == NameHint::Bookkeeping ||
         (mayBeTime && column.isNumeric && (holdsTimes(1) || holdsTimes(1000)));
}

SurveyedColumns ColumnPool::spare() const {
  SurveyedColumns columns;
  for (const ColumnSurvey &column : survey.columns)
    if (!used.contains(&column) && !isBookkeeping(column))
      columns.push_back(&column);
  return columns;
}

bool fitsRows(const ColumnSurvey &column, const ir::ElementUse &use) {
  // Pandas writes -1 for an unknown category.
  return column.isNumeric && column.least >= -1 && column.most < static_cast<double>(use.rows);
}

std::string quotedNamesOf(const SurveyedColumns &columns) {
  constexpr size_t kMostNamed = 5;
  ir::Strings names;
  for (const ColumnSurvey *column : llvm::ArrayRef(columns).take_front(kMostNamed))
    names.push_back(column->name);
  return quotedList(names, "or") + (columns.size() > kMostNamed
                                        ? fmt::format(", or {} more", columns.size() - kMostNamed)
                                        : "");
}

static std::vector<Choice> openLabelsOf(const ModelNeeds &model) {
  std::vector<Choice> labels;
  for (const ScoredOutput &output : model.outputs) {
    std::string name = model.outputs.size() == 1 ? "label" : "label_" + output.name;
    while (llvm::is_contained(llvm::map_range(model.inputs, std::mem_fn(&Need::name)), name))
      name += "_";
    labels.push_back({.need = {.name = name,
                               .kind = Need::Kind::Label,
                               .width = output.holdsClasses() ? 1 : output.width},
                      .output = output});
  }
  return labels;
}

std::vector<Choice> openChoices(const ModelNeeds &model) {
  std::vector<Choice> choices;
  choices.reserve(model.inputs.size() + model.outputs.size());
  for (const Need &input : model.inputs)
    choices.push_back({.need = input});
  llvm::append_range(choices, openLabelsOf(model));
  return choices;
}

} // namespace shardc::tools
