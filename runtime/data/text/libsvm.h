#pragma once

#include "runtime/data/text/cell_lists.h"
#include "runtime/data/text/csv_layout.h"

/// The `libsvm` format: `LABEL [qid:N] INDEX:VALUE ... [# comment]`. Errors here have no place.
namespace shardc::runtime {

bool isLibsvmComment(std::string_view line);

/// Tokenizes a line into the wanted columns and the index-value pairs.
class LibsvmTokenizer {
public:
  LibsvmTokenizer(const std::vector<WantedColumn> &wanted, bool checksUnreadParts);

  /// The line must lie in a RowBuffer.
  void tokenize(std::string_view line, CellLists &cells) const;

private:
  void takeLabel(std::string_view &rest, CellLists &cells) const;
  /// Takes a word that the fast path for short pairs declined, and returns its end.
  const char *takeOtherWord(std::string_view rest, CellLists &cells) const;
  void checkUnreadNumber(std::string_view text, std::string_view word) const;

  /// Indices into the wanted columns.
  std::vector<size_t> labels_, binaryLabels_, queries_, indices_, values_;
  bool checksUnreadParts_;
  /// Whether an input takes the pairs' values, and so has its own rules for them.
  bool readsValues_ = false;
};

} // namespace shardc::runtime
