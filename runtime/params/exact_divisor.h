#pragma once

#include <bit>
#include <cstdint>

namespace shardc::runtime {

/// Divides multiples of a number by it with one multiplication, since a 64-bit division takes some
/// processors as long as a cache miss.
class ExactDivisor {
public:
  explicit ExactDivisor(uint64_t divisor) : twos_(std::countr_zero(divisor)) {
    // Newton's method: an odd number is its own inverse to 3 bits, and each round doubles them.
    const uint64_t odd = divisor >> twos_;
    for (inverse_ = odd; odd * inverse_ != 1;)
      inverse_ *= 2 - odd * inverse_;
  }

  /// For a number that is no multiple, the result is larger than any quotient can be.
  uint64_t quotientOf(uint64_t multiple) const { return std::rotr(multiple * inverse_, twos_); }

private:
  int twos_;
  uint64_t inverse_;
};

} // namespace shardc::runtime
