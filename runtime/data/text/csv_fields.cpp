#include "runtime/data/text/csv_fields.h"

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

static bool startsWithSeparator(std::string_view text, CsvDialect dialect) {
  return text.starts_with(dialect.separator) &&
         (!dialect.isDoubled || text.substr(1).starts_with(dialect.separator));
}

/// Before any other character, the escape is itself, so that \N still means no value.
static bool startsWithEscape(std::string_view text, CsvDialect dialect) {
  return text.size() > 1 && text[0] == dialect.escape &&
         (text[1] == dialect.quote || text[1] == dialect.escape || text[1] == dialect.separator ||
          text[1] == '\n' || text[1] == '\r');
}

static Field quotedField(std::string_view rest, CsvDialect dialect, std::string &scratch) {
  // Most quoted fields hold no quote and no line end, and are copied at once.
  const auto isSpecial = [dialect](char c) {
    return c == dialect.quote || c == '\r' || c == dialect.escape;
  };
  const size_t plain = std::find_if(rest.begin() + 1, rest.end(), isSpecial) - rest.begin();
  scratch.assign(rest, 1, plain - 1);
  for (size_t i = plain; i < rest.size(); ++i) {
    const std::string_view here = rest.substr(i);
    const bool isQuote = here.front() == dialect.quote;
    if (isQuote ? here.substr(1).starts_with(dialect.quote)
                : (here.starts_with("\r\n") && !dialect.isVerbatim) ||
                      startsWithEscape(here, dialect)) {
      scratch += rest[++i];
    } else if (!isQuote) {
      scratch += here.front();
    } else {
      const std::string_view after = skipSpaces(here.substr(1), dialect.separator);
      if (!after.empty() && !startsWithSeparator(after, dialect))
        break;
      return {.text = dialect.isVerbatim ? scratch : trimmed(scratch),
              .end = std::to_address(after.begin())};
    }
  }
  return {};
}

/// An unquoted field that may hold escapes, or half of a doubled separator.
static Field unescapedField(std::string_view rest, CsvDialect dialect, std::string &scratch) {
  scratch.clear();
  for (; !rest.empty() && !startsWithSeparator(rest, dialect); rest.remove_prefix(1)) {
    if (startsWithEscape(rest, dialect))
      rest.remove_prefix(1);
    scratch += rest.front();
  }
  return {.text = scratch, .end = std::to_address(rest.begin())};
}

Field firstField(std::string_view rest, CsvDialect dialect, std::string &scratch) {
  const std::string_view start = skipSpaces(rest, dialect.separator);
  if (start.starts_with(dialect.quote))
    return quotedField(start, dialect, scratch);
  if (!dialect.isVerbatim)
    rest = start;
  const std::string_view text = rest.substr(0, rest.find(dialect.separator));
  Field field = dialect.isDoubled || dialect.escape != '\0'
                    ? unescapedField(rest, dialect, scratch)
                    : Field{.text = text, .end = text.data() + text.size()};
  if (!dialect.isVerbatim || field.text.ends_with('\r'))
    field.text = dropTrailingSpaces(field.text);
  return field;
}

std::optional<std::vector<std::string>> splitFields(std::string_view record, CsvDialect dialect) {
  std::vector<std::string> fields;
  std::string scratch;
  while (true) {
    const Field field = firstField(record, dialect, scratch);
    if (field.end == nullptr)
      return std::nullopt;
    fields.emplace_back(field.text);
    record.remove_prefix(field.end - record.data());
    if (record.empty())
      return fields;
    record.remove_prefix(dialect.separatorSize());
  }
}

bool seemsEscaped(std::string_view record, CsvDialect dialect) {
  return dialect.escape == '\0' &&
         record.find(std::string{'\\', dialect.quote}) != std::string_view::npos;
}

std::string adviceOnQuotes(std::string_view record, CsvDialect dialect, std::string_view remedy) {
  if (seemsEscaped(record, dialect))
    return R"(a backslash stands before a quote, as Spark writes it: set escape = "\\" under [data])";
  return fmt::format(R"({}; if quotes mean nothing in this file, set quote = "" under [data])",
                     remedy);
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
