#pragma once

#include "runtime/data/survey.h"

#include <utility>

/// What a column's values say about it as a label.
namespace shardc::tools {

bool isFromZeroToOne(const runtime::ColumnSurvey *column);
bool isZeroOrOne(const runtime::ColumnSurvey *column);
/// Whether the column holds only 0 and 1, or any two texts.
bool isBinary(const runtime::ColumnSurvey *column);
bool couldBeLabel(const runtime::ColumnSurvey *column);
bool looksLikeRatings(const runtime::ColumnSurvey *column);

/// The text that means 1 in a binary column, and whether that is more than a guess.
std::pair<std::string, bool> positiveTextOf(const runtime::ColumnSurvey &column);
/// The fraction of a binary column's rows that mean 1.
double positiveRateOf(const runtime::ColumnSurvey *column);

} // namespace shardc::tools
