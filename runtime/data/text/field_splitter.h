#pragma once

#include "runtime/data/text/csv_layout.h"

#include <span>

namespace shardc::runtime {

/// Splits CSV rows into trimmed and unquoted cells, each followed by kPlainCellSlack readable
/// bytes.
class FieldSplitter {
public:
  /// The row must lie in a RowBuffer. Throws, with no place, if its quotes are malformed or it has
  /// another number of fields. The cells are valid until the next call.
  std::span<const std::string_view> split(std::string_view row, const CsvLayout &layout);
  /// Whether the last row is known to be ASCII.
  bool isAscii() const { return isPlain_; }

private:
  /// Each returns false unless the row has `width` fields. The first two ignore quotes.
  bool splitAtSeparators(std::string_view row, char separator, size_t width);
  bool splitAtPairs(std::string_view row, char separator, size_t width);
  bool splitQuoted(std::string_view row, CsvDialect dialect, size_t width);

  /// Whether the row has no quote, space, control character or byte beyond ASCII in its fields.
  bool isPlain_ = true;
  std::vector<std::string_view> cells_;
  std::string unquoted_, scratch_;
};

} // namespace shardc::runtime
