#pragma once

#include <llvm/Support/Endian.h>

#include <array>
#include <bit>
#include <cstdint>

/// The fast path for short numbers. It reads eight bytes at a time, with no
/// branch on a number's length, and gives the same values as cells.h.
namespace shardc::runtime {

/// How far beyond a cell or a row these functions and FieldSplitter may read.
inline constexpr size_t kPlainCellSlack = 64;

inline constexpr uint64_t kEachByte = 0x0101010101010101;

template <typename T> struct Scanned {
  T value;
  const char *end; ///< Null if no number starts here.
};

/// Eight bytes, in which each digit has become its value.
inline uint64_t digitsAt(const char *at) {
  return llvm::support::endian::read64le(at) ^ (kEachByte * '0');
}

/// The top bit of the first byte that is no digit, and maybe of later ones.
inline uint64_t notDigitsIn(uint64_t word) {
  return ((word + kEachByte * (0x80 - 10)) | word) & (kEachByte * 0x80);
}

/// Joins neighbours into numbers of two, four and eight digits.
inline uint64_t valueOfDigits(uint64_t word) {
  word = (word * (1 + (10 << 8)) >> 8) & 0x00FF00FF00FF00FF;
  word = (word * (1 + (100 << 16)) >> 16) & 0x0000FFFF0000FFFF;
  return word * (1 + (uint64_t{10000} << 32)) >> 32;
}

/// Up to eight digits.
[[gnu::always_inline]] inline Scanned<uint64_t> scanDigits(const char *at) {
  const uint64_t word = digitsAt(at);
  const int count = std::countr_zero(notDigitsIn(word)) / 8;
  if (count == 0)
    return {.value = 0, .end = nullptr};
  // The shift pads with leading zeros.
  return {.value = valueOfDigits(word << (64 - 8 * count)), .end = at + count};
}

/// An optional minus, digits, and optionally `mark` and more digits.
[[gnu::always_inline]] inline Scanned<double> scanDecimal(const char *at, char mark) {
  static constexpr std::array<int64_t, 9> kPowersOfTen{
      1, 10, 100, 1'000, 10'000, 100'000, 1'000'000, 10'000'000, 100'000'000};
  static constexpr std::array kSigns{1.0, -1.0};
  constexpr int64_t kLargestExact = int64_t{1} << 53;

  const size_t minus = *at == '-' ? 1 : 0;
  at += minus;
  // Most fractions have one digit before their mark.
  const auto digit = static_cast<uint8_t>(*at - '0');
  const auto whole =
      at[1] == mark && digit < 10 ? Scanned<uint64_t>{digit, at + 1} : scanDigits(at);
  auto digits = static_cast<int64_t>(whole.value);
  if (whole.end == nullptr || *whole.end != mark)
    return {.value = kSigns[minus] * static_cast<double>(digits), .end = whole.end};
  const auto fraction = scanDigits(whole.end + 1);
  if (fraction.end == nullptr)
    return {.value = 0, .end = nullptr};
  const int64_t scale = kPowersOfTen[fraction.end - whole.end - 1];
  digits = digits * scale + static_cast<int64_t>(fraction.value);
  // Both operands are exact, so the one division rounds correctly.
  return {.value = kSigns[minus] * static_cast<double>(digits) / static_cast<double>(scale),
          .end = digits <= kLargestExact ? fraction.end : nullptr};
}

} // namespace shardc::runtime
