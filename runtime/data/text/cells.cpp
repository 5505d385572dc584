#include "runtime/data/text/cells.h"

#define XXH_INLINE_ALL
#include <fast_float/fast_float.h>
#include <llvm/ADT/StringRef.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <memory>

namespace shardc::runtime {

static bool isDigits(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) { return c >= '0' && c <= '9'; });
}

static std::string_view withoutSign(std::string_view text) {
  return text.starts_with('-') || text.starts_with('+') ? text.substr(1) : text;
}

static std::string_view withoutPlus(std::string_view text) {
  return text.starts_with('+') && !text.starts_with("+-") ? text.substr(1) : text;
}

bool couldGroupThousands(std::string_view text) {
  text = withoutSign(text);
  if (text.size() < 5 || text.size() > 7 || text.front() == '0')
    return false;
  const size_t at = text.size() - 4;
  return (text[at] == '.' || text[at] == ',') && isDigits(text.substr(0, at)) &&
         isDigits(text.substr(at + 1));
}

bool isAmbiguous(std::string_view text, DecimalMark mark) {
  return couldGroupThousands(text) && text[text.size() - 4] != static_cast<char>(mark);
}

std::optional<double> parseNumber(std::string_view text, DecimalMark mark) {
  if (isAmbiguous(text, mark))
    return std::nullopt;
  text = withoutPlus(text);
  const fast_float::parse_options options(fast_float::general,
                                          text.find(',') == std::string_view::npos ? '.' : ',');
  const char *begin = std::to_address(text.begin()), *end = std::to_address(text.end());
  double value = 0;
  const auto result = fast_float::from_chars_advanced(begin, end, value, options);
  if (result.ec != std::errc() || result.ptr != end || !std::isfinite(value))
    return std::nullopt;
  return value;
}

template <typename Integer>
static std::optional<Integer> parseInFull(std::string_view text, DecimalMark mark) {
  const std::string_view digits = withoutZeroFraction(withoutPlus(text), mark);
  const char *end = digits.data() + digits.size();
  Integer value = 0;
  const auto result = std::from_chars(std::to_address(digits.begin()), end, value);
  return result.ec == std::errc() && result.ptr == end ? std::optional(value) : std::nullopt;
}

std::optional<uint64_t> parseUnsigned(std::string_view text, DecimalMark mark) {
  return isAmbiguous(text, mark) ? std::nullopt : parseInFull<uint64_t>(text, mark);
}

std::optional<bool> parseBoolean(std::string_view text) {
  const bool isTrue = llvm::StringRef(text).equals_insensitive("true");
  return isTrue || llvm::StringRef(text).equals_insensitive("false") ? std::optional(isTrue)
                                                                     : std::nullopt;
}

bool meansNoValue(std::string_view text) {
  constexpr std::array kSpellings{"na",   "n/a",  "#n/a", "<na>", "nan",
                                  "null", "none", "\\n",  "?",    "-"};
  return std::ranges::any_of(
      kSpellings, [&](llvm::StringRef spelling) { return spelling.equals_insensitive(text); });
}

std::optional<int64_t> parseInteger(std::string_view text, DecimalMark mark) {
  if (isAmbiguous(text, mark))
    return std::nullopt;
  if (const std::optional<int64_t> value = parseInFull<int64_t>(text, mark))
    return value;

  // R writes 100000 as 1e+05. From 12 digits on, spreadsheets use that form and drop digits.
  constexpr double kLeastRounded = 1e11;
  const std::optional<double> number = parseNumber(text, mark);
  if (number && *number == std::trunc(*number) && std::abs(*number) < kLeastRounded)
    return static_cast<int64_t>(*number);
  return std::nullopt;
}

std::string_view withoutZeroFraction(std::string_view text, DecimalMark mark) {
  if (!text.ends_with('0'))
    return text;
  const size_t at = text.find_last_not_of('0');
  if (at == std::string_view::npos || (text[at] != '.' && text[at] != static_cast<char>(mark)))
    return text;
  const std::string_view whole = text.substr(0, at);
  return isDigits(withoutSign(whole)) ? whole : text;
}

uint64_t hashSeed(std::string_view hashNamespace) {
  return XXH3_64bits(hashNamespace.data(), hashNamespace.size());
}

uint64_t hashText(std::string_view text, uint64_t seed) {
  return XXH3_64bits_withSeed(text.data(), text.size(), seed);
}

uint64_t hashCell(std::string_view text, DecimalMark mark, uint64_t seed) {
  // Ids often end in a 0, but seldom in two bytes that are no higher, as ".0", ",0" and "00" are.
  if (text.size() > 2 && std::max(text.back(), text[text.size() - 2]) <= '0')
    text = withoutZeroFraction(text, mark);
  return hashText(text, seed);
}

} // namespace shardc::runtime
