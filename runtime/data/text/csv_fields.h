#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shardc::runtime {

/// How a CSV file marks its fields.
struct CsvDialect {
  char separator = ',';
  /// Whether the separator comes twice, as in MovieLens' "::".
  bool isDoubled = false;
  /// NUL, which no text holds, stands for none.
  char quote = '"', escape = '\0';
  /// Whether a field keeps the spaces around it and the carriage returns inside it.
  bool isVerbatim = false;

  size_t separatorSize() const { return isDoubled ? 2 : 1; }
};

struct Field {
  /// Trimmed and unquoted.
  std::string_view text;
  /// The separator after the field, or the record's end. Null if its quotes are malformed.
  const char *end = nullptr;
};

/// The text without the spaces, tabs and carriage returns around it.
std::string_view trimmed(std::string_view text);

/// The field at the start of `rest`. Its text may lie in `scratch`.
Field firstField(std::string_view rest, CsvDialect dialect, std::string &scratch);

/// Empty if a field's quotes are malformed.
std::optional<std::vector<std::string>> splitFields(std::string_view record, CsvDialect dialect);
inline std::optional<std::vector<std::string>> splitFields(std::string_view record,
                                                           char separator) {
  return splitFields(record, CsvDialect{.separator = separator});
}

/// Whether the record has a backslash before a quote, which the dialect does not expect.
bool seemsEscaped(std::string_view record, CsvDialect dialect);
/// The fix for a record whose quotes went wrong: the key `escape` if that seems the cause, and
/// else `remedy` and the key `quote`.
std::string adviceOnQuotes(std::string_view record, CsvDialect dialect, std::string_view remedy);

/// Text from a file in quotes, cut short and with odd bytes escaped, for a message.
std::string excerpt(std::string_view text);

} // namespace shardc::runtime
