#pragma once

#include "ir/support/error.h"

#include <compare>
#include <cstdint>

namespace shardc::runtime::cpu {

/// An i64 whose arithmetic wraps around, as that on hashed ids must.
struct Integer {
  int64_t value;

  static Integer ofBits(uint64_t bits) { return {static_cast<int64_t>(bits)}; }
  uint64_t bits() const { return static_cast<uint64_t>(value); }

  friend auto operator<=>(Integer, Integer) = default;
  friend Integer operator+(Integer a, Integer b) { return ofBits(a.bits() + b.bits()); }
  friend Integer operator-(Integer a, Integer b) { return ofBits(a.bits() - b.bits()); }
  friend Integer operator*(Integer a, Integer b) { return ofBits(a.bits() * b.bits()); }
  friend Integer operator/(Integer a, Integer b) {
    if (b.value == 0)
      throw badInput("", "the model divides the integer {} by 0", a.value)
          .fix("keep its integer divisors from 0, with clamp(min=1) for a count");
    // The least int64_t divided by -1 would trap.
    return b.value == -1 ? ofBits(-a.bits()) : Integer{a.value / b.value};
  }
};

/// The part of formula::ScalarMath's interface that the formulas with `kTakesIntegers` use.
struct IntegerMath {
  static Integer of(int64_t constant) { return {constant}; }
  static bool either(bool a, bool b) { return a || b; }
  static bool isNan(Integer) { return false; }
  static Integer select(bool condition, Integer a, Integer b) { return condition ? a : b; }
  static Integer zeroUnless(bool condition, Integer x) { return condition ? x : Integer{0}; }
};

} // namespace shardc::runtime::cpu
