#include "runtime/data/csv_fields.h"

#include <fmt/core.h>
#include <llvm/Support/JSON.h>

#include <algorithm>
#include <memory>

namespace shardc::runtime {

static bool isSpace(char c) { return c == ' ' || c == '\t' || c == '\r'; }

static std::string_view skipSpaces(std::string_view text, char separator) {
  while (!text.empty() && isSpace(text.front()) && text.front() != separator)
    text.remove_prefix(1);
  return text;
}

static std::string_view dropTrailingSpaces(std::string_view text) {
  while (!text.empty() && isSpace(text.back()))
    text.remove_suffix(1);
  return text;
}

std::string_view trimmed(std::string_view text) {
  return dropTrailingSpaces(skipSpaces(text, '\0'));
}

static Field quotedField(std::string_view rest, char separator, std::string &scratch) {
  // Most quoted fields hold no quote and no line end, and are copied in one piece.
  const size_t plain =
      std::find_if(rest.begin() + 1, rest.end(), [](char c) { return c == '"' || c == '\r'; }) -
      rest.begin();
  scratch.assign(rest, 1, plain - 1);
  for (size_t i = plain; i < rest.size(); ++i) {
    const std::string_view here = rest.substr(i);
    if (here.starts_with("\"\"") || here.starts_with("\r\n")) {
      scratch += rest[++i];
    } else if (here.front() != '"') {
      scratch += here.front();
    } else {
      const std::string_view after = skipSpaces(here.substr(1), separator);
      if (!after.empty() && after.front() != separator)
        break;
      return {.text = trimmed(scratch), .end = std::to_address(after.begin())};
    }
  }
  return {};
}

Field firstField(std::string_view rest, char separator, std::string &scratch) {
  rest = skipSpaces(rest, separator);
  if (rest.starts_with('"'))
    return quotedField(rest, separator, scratch);
  const std::string_view text = rest.substr(0, rest.find(separator));
  return {.text = dropTrailingSpaces(text), .end = text.data() + text.size()};
}

std::optional<std::vector<std::string>> splitFields(std::string_view record, char separator) {
  std::vector<std::string> fields;
  std::string scratch;
  while (true) {
    const Field field = firstField(record, separator, scratch);
    if (field.end == nullptr)
      return std::nullopt;
    fields.emplace_back(field.text);
    record.remove_prefix(field.end - record.data());
    if (record.empty())
      return fields;
    record.remove_prefix(1);
  }
}

std::string excerpt(std::string_view text) {
  constexpr size_t kMostShown = 60;
  size_t shown = std::min(text.size(), kMostShown);
  const bool isUtf8 = llvm::json::isUTF8(text);
  while (isUtf8 && shown < text.size() && (text[shown] & 0xC0) == 0x80)
    ++shown;
  std::string result;
  for (const char c : text.substr(0, shown)) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < ' ' || byte == 0x7F || (byte > 0x7F && !isUtf8))
      result += fmt::format("\\x{:02X}", byte);
    else
      result += c;
  }
  return fmt::format("'{}{}'", result, shown < text.size() ? "..." : "");
}

} // namespace shardc::runtime
