#pragma once

#include <bit>
#include <cstdint>

/// Which algorithm a collective on the CPU takes. A ring moves the fewest bytes over any link, but
/// its messages grow with the square of the ranks, and a small value costs little but its messages.
namespace shardc::ir {

/// From this many bytes for each rank, a ring's messages cost less than their bytes.
inline constexpr int64_t kBytesForARing = int64_t{128} << 10;

/// Or else it halves and doubles, which moves the same bytes.
constexpr bool reducesInARing(int ranks, int64_t bytes) { return bytes >= ranks * kBytesForARing; }

/// Or else rank 0 gathers all, and sends that on once for each level of a binomial tree.
constexpr bool gathersInARing(int ranks, int64_t bytesOfARank) {
  return ranks <= 2 ||
         bytesOfARank * std::bit_width(static_cast<unsigned>(ranks)) >= kBytesForARing;
}

} // namespace shardc::ir
