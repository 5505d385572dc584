#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

/// What the text of one cell means.
namespace shardc::runtime {

enum class DecimalMark : char { Point = '.', Comma = ',' };

/// Whether the only point or comma could as well group thousands, as in 1,234 and 1.234.
bool couldGroupThousands(std::string_view text);
/// Whether the text could group thousands, and with a mark that is not its file's decimal mark.
bool isAmbiguous(std::string_view text, DecimalMark mark);

/// A finite number with either decimal mark, unless it is ambiguous.
std::optional<double> parseNumber(std::string_view text, DecimalMark mark);
/// A whole number that fits 64 signed bits: 260, 260.0 or 2.6e2.
std::optional<int64_t> parseInteger(std::string_view text, DecimalMark mark);
/// A whole number that fits 64 unsigned bits, written with no exponent.
std::optional<uint64_t> parseUnsigned(std::string_view text, DecimalMark mark);
/// `True` and `False`, in any letter case.
std::optional<bool> parseBoolean(std::string_view text);
/// Whether `text` is a spelling of a missing value, such as NA, NaN or null.
bool meansNoValue(std::string_view text);

/// "260" for "260.0", which is what an id becomes in a column of floats. Other text is kept.
std::string_view withoutZeroFraction(std::string_view text, DecimalMark mark);

uint64_t hashSeed(std::string_view hashNamespace);
uint64_t hashText(std::string_view text, uint64_t seed);
/// The hash of the text without a zero fraction.
uint64_t hashCell(std::string_view text, DecimalMark mark, uint64_t seed);

} // namespace shardc::runtime
