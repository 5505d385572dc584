#pragma once

#include "tools/cli/init/choice.h"

/// How well columns suit the parts of inputs whose names match none.
namespace shardc::tools {

/// The positions of an input that all take ids, or that all take numbers.
struct InputPart {
  Choice *choice = nullptr;
  bool takesIds = false;
  std::vector<int64_t> positions;
  SurveyedColumns columns;

  const Need &need() const { return choice->need; }
  bool hasColumnForEachPosition() const {
    return !choice->areLists && columns.size() == positions.size();
  }
};

std::vector<InputPart> partsOf(Choice &choice);

/// Whether the column's values are of the kind that is wanted: ids, or numbers.
bool fits(const Need &need, bool takesIds, const runtime::ColumnSurvey &column);
bool fits(const InputPart &part, const runtime::ColumnSurvey &column);

/// How strongly a column's name says that it is of the kind that the part takes: 1, 0 or -1.
int leaningOf(const InputPart &part, const runtime::ColumnSurvey &column);

/// Puts the id columns in the file's order, unless only another order keeps every id within its
/// embedding table.
void orderIds(std::vector<InputPart> &parts);

/// Sets a doubt on each part for which another column would do as well.
void doubtAlternatives(llvm::ArrayRef<InputPart> parts, const ColumnPool &pool);

} // namespace shardc::tools
