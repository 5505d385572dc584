#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shardc::runtime {

struct Field {
  /// Trimmed and unquoted.
  std::string_view text;
  /// The separator after the field, or the record's end. Null if its quotes are malformed.
  const char *end = nullptr;
};

/// Without the spaces, tabs and carriage returns around it.
std::string_view trimmed(std::string_view text);

/// The field at the start of `rest`. Its text may lie in `scratch`.
Field firstField(std::string_view rest, char separator, std::string &scratch);

/// Empty if a field's quotes are malformed.
std::optional<std::vector<std::string>> splitFields(std::string_view record, char separator);

/// Text from a file in quotes, cut short and with odd bytes escaped, for a message.
std::string excerpt(std::string_view text);

} // namespace shardc::runtime
