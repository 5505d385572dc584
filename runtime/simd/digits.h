#pragma once

#include <cstdint>

namespace shardc::runtime::simd {

/// Turns each word, whose eight bytes are digits from 0 to 9 with the leading one lowest, into its
/// number. False if any byte is no such digit, which leaves the words of no use.
bool joinDigits(uint64_t *words, int64_t count);

} // namespace shardc::runtime::simd
