#include "ir/forms/text_spelling.h"

#include <fmt/core.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/JSON.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <limits>

namespace shardc::ir::text {

static constexpr std::string_view kNanPrefix = "nan:";

template <typename Float> using BitsOf = std::conditional_t<sizeof(Float) == 4, uint32_t, uint64_t>;

static bool isWordCharacter(char c) {
  return llvm::isAlnum(c) || std::string_view("_.@/:+-").find(c) != std::string_view::npos;
}

size_t wordLength(std::string_view text) {
  size_t length = 0;
  while (length < text.size() && isWordCharacter(text[length]) &&
         !text.substr(length).starts_with("//"))
    ++length;
  while (length > 0 && text[length - 1] == ':')
    --length;
  return length;
}

static bool isControl(char c) { return llvm::isASCII(c) && !llvm::isPrint(c); }

bool isPrintable(std::string_view text) {
  return llvm::json::isUTF8(text) &&
         std::ranges::none_of(text, [](char c) { return isControl(c) && c != '\t'; });
}

std::string quote(std::string_view text) {
  const bool isUtf8 = llvm::json::isUTF8(text);
  std::string quoted = "\"";
  for (const char c : text) {
    if (const size_t index = std::string_view("\"\\\n\r\t").find(c); index != std::string::npos)
      quoted += {'\\', "\"\\nrt"[index]};
    else if (isControl(c) || (!isUtf8 && !llvm::isASCII(c)))
      quoted += fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
    else
      quoted += c;
  }
  return quoted + '"';
}

std::string spellName(std::string_view name) {
  return !name.empty() && wordLength(name) == name.size() ? std::string(name) : quote(name);
}

template <typename Float> static std::string spellFloat(Float value) {
  const auto bits = std::bit_cast<BitsOf<Float>>(value);
  if (std::isnan(value) &&
      bits != std::bit_cast<BitsOf<Float>>(std::numeric_limits<Float>::quiet_NaN()))
    return fmt::format("{}{:x}", kNanPrefix, bits);
  return fmt::format("{}", value);
}

std::string spellNumber(float value) { return spellFloat(value); }
std::string spellNumber(double value) { return spellFloat(value); }

template <typename Number, typename... Base>
static std::optional<Number> parseWhole(std::string_view word, Base... base) {
  Number value{};
  const char *first = word.data(), *last = first + word.size();
  const auto [end, error] = std::from_chars(first, last, value, base...);
  return error == std::errc() && end == last ? std::optional(value) : std::nullopt;
}

template <typename Number> std::optional<Number> parseNumber(std::string_view word) {
  if constexpr (std::is_floating_point_v<Number>)
    if (word.starts_with(kNanPrefix)) {
      const auto bits = parseWhole<BitsOf<Number>>(word.substr(kNanPrefix.size()), 16);
      const auto value = std::bit_cast<Number>(bits.value_or(0));
      return std::isnan(value) ? std::optional(value) : std::nullopt;
    }
  return parseWhole<Number>(word);
}

template std::optional<int> parseNumber(std::string_view);
template std::optional<int64_t> parseNumber(std::string_view);
template std::optional<uint64_t> parseNumber(std::string_view);
template std::optional<float> parseNumber(std::string_view);
template std::optional<double> parseNumber(std::string_view);

} // namespace shardc::ir::text
