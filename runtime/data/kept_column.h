#pragma once

#include "runtime/data/arrow/module.h"

namespace shardc::runtime {

/// The cells of an input column as its files have them, for the rows of a batch.
struct KeptColumn {
  std::string name;
  /// The type that every file gives the column, or else text. Only a list type has list cells.
  columnar::Column type{.type = columnar::Type::Text};
  std::vector<columnar::CopiedCell> cells;

  /// A list is spelled as in JSON, and a null is empty.
  std::string textOf(size_t row) const;
};

} // namespace shardc::runtime
