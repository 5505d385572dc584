#pragma once

#include "runtime/data/text/plain_cells.h"

#include <cstring>

/// Finding a character in many bytes of a row at once.
namespace shardc::runtime {

/// Sixteen bytes in the compiler's own vector type, which needs no choice of target at run time.
using ByteLanes [[gnu::vector_size(16)]] = char;
using SignedLanes [[gnu::vector_size(16)]] = signed char;
inline constexpr int kLanes = sizeof(ByteLanes), kBytesAtOnce = 64;
static_assert(kBytesAtOnce <= kPlainCellSlack);

/// A bit for each byte of a comparison's result.
template <typename Lanes> uint64_t bitsOf(Lanes matches) {
#ifdef __SSE2__
  return static_cast<uint32_t>(__builtin_ia32_pmovmskb128(std::bit_cast<ByteLanes>(matches)));
#else
  uint64_t bits = 0;
  for (int lane = 0; lane < kLanes; ++lane)
    bits |= static_cast<uint64_t>(matches[lane] & 1) << lane;
  return bits;
#endif
}

/// A bit for each of the `kBytesAtOnce` bytes from `block` that is `wanted`.
inline uint64_t matchMask(char wanted, const char *block) {
  uint64_t mask = 0;
#pragma GCC unroll 4
  for (int lane = 0; lane < kBytesAtOnce; lane += kLanes) {
    ByteLanes bytes;
    std::memcpy(&bytes, block + lane, kLanes);
    mask |= bitsOf(bytes == wanted) << lane;
  }
  return mask;
}

} // namespace shardc::runtime
