#pragma once

#include "runtime/data/text/cell_lists.h"
#include "runtime/data/text/csv_layout.h"

/// The `libsvm` format: `LABEL [qid:N] INDEX:VALUE ... [# comment]`. Errors here have no place.
namespace shardc::runtime {

bool isLibsvmComment(std::string_view line);

/// Sorts a line into the wanted columns and the cells' pairs.
class LibsvmCutter {
public:
  LibsvmCutter(const std::vector<WantedColumn> &wanted, bool checksUnreadParts);

  /// The line must lie in a RowBuffer.
  void cut(std::string_view line, CellLists &cells) const;

private:
  void cutLabel(std::string_view &rest, CellLists &cells) const;
  /// Any word that is no short pair. Gives its end.
  const char *cutWord(std::string_view rest, CellLists &cells) const;
  void checkUnreadNumber(std::string_view text, std::string_view word) const;

  /// Places among the wanted columns.
  std::vector<size_t> labels_, binaryLabels_, queries_, indices_, values_;
  bool checksUnreadParts_;
  /// Whether an input takes the pairs' values, and so has its own rules for them.
  bool readsValues_ = false;
};

} // namespace shardc::runtime
