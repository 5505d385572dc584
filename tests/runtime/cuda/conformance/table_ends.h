#pragma once

#include <cstdint>

namespace shardc::test {

inline constexpr int64_t kWidthOfTableEnds = 16;

/// Trains rows at the start, the middle and the end of a table of zeros, and checks that each
/// learns its own label and that their neighbours learn nothing.
void expectTableEndsToLearn(int64_t rows);

} // namespace shardc::test
