#pragma once

#include <optional>
#include <string>
#include <string_view>

/// How the text form spells names and numbers.
namespace shardc::ir::text {

/// The length of the bare word that `text` starts with: letters, digits and `_ . @ / : + -`. It
/// stops before a comment and never ends in a colon.
size_t wordLength(std::string_view text);

/// Whether the text is UTF-8 with no control character but tabs.
bool isPrintable(std::string_view text);

std::string quote(std::string_view text);
/// A name is bare if it is a word, and quoted otherwise.
std::string spellName(std::string_view name);

/// The shortest text that gives the same bits. An unusual NaN is "nan:" and its bits in hex.
std::string spellNumber(float value);
std::string spellNumber(double value);

/// For int, int64_t, uint64_t, float and double. Empty unless all of `word` is such a number.
template <typename Number> std::optional<Number> parseNumber(std::string_view word);

} // namespace shardc::ir::text
