#pragma once

#include "tools/cli/init/choice.h"

namespace shardc::tools {

/// A column that feeds an input, with what the model does with its values.
struct InputColumn {
  const Choice *choice = nullptr;
  const runtime::ColumnSurvey *column = nullptr;
  ir::ElementUse use;
  std::string subject = subjectOf(column->name);

  bool isId() const { return use.isId || choice->need.kind == Need::Kind::Ids; }
  /// A model that shifts its ids may well bring large ones into range.
  bool needsHash() const {
    return isId() && (!column->isNumeric || (use.isDirectId && !column->texts.empty() &&
                                             !fitsRows(*column, use) && !isPaddedOutOfRange()));
  }
  /// The padding id of a lookup need not be in its table.
  bool isPaddedOutOfRange() const {
    return choice->need.padding.isInLookup && column->most == choice->need.padding.id;
  }
};
using InputColumns = std::vector<InputColumn>;

InputColumns inputColumnsOf(const Choice &choice);

} // namespace shardc::tools
