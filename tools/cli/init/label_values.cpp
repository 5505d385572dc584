#include "tools/cli/init/label_values.h"

#include "tools/cli/init/names.h"

#include <cstdlib>

namespace shardc::tools {

using runtime::ColumnSurvey;

bool isFromZeroToOne(const ColumnSurvey *column) {
  return column->isNumeric && column->least >= 0 && column->most <= 1;
}
bool isZeroOrOne(const ColumnSurvey *column) { return isFromZeroToOne(column) && column->isWhole; }
bool isBinary(const ColumnSurvey *column) {
  return isZeroOrOne(column) || (column->texts.size() == 2 && !isFromZeroToOne(column));
}
bool couldBeLabel(const ColumnSurvey *column) {
  return !column->isList() && !column->texts.empty() && (column->isNumeric || isBinary(column)) &&
         hintOf(column->name) != NameHint::Id;
}
bool looksLikeRatings(const ColumnSurvey *column) {
  constexpr double kBestRating = 10;
  constexpr size_t kMostRatings = 11;
  return column->isNumeric && column->least >= 0 && column->most <= kBestRating &&
         column->texts.size() > 2 && column->texts.size() <= kMostRatings;
}

std::pair<std::string, bool> positiveTextOf(const ColumnSurvey &column) {
  const auto &[first, firstCount] = *column.texts.begin();
  const auto &[second, secondCount] = *column.texts.rbegin();
  if (column.isNumeric) {
    const bool isFirst =
        std::strtod(first.c_str(), nullptr) == column.most || meansYes(first) == true;
    return {isFirst ? first : second, column.most == 1 && column.least <= 0};
  }
  const std::optional<bool> isFirst = meansYes(first), isSecond = meansYes(second);
  // F and M may be sexes.
  if (isFirst != isSecond && (isFirst == true || isSecond == true || first.size() > 1))
    return {isFirst == true || isSecond == false ? first : second, true};
  return {firstCount < secondCount ? first : second, false};
}

double positiveRateOf(const ColumnSurvey *column) {
  if (column->texts.size() != 2)
    return column->most;
  const auto all =
      static_cast<double>(column->texts.begin()->second + column->texts.rbegin()->second);
  return static_cast<double>(column->texts.at(positiveTextOf(*column).first)) / all;
}

} // namespace shardc::tools
