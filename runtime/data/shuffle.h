#pragma once

#include "runtime/data/row_buffer.h"

namespace shardc::runtime {

/// Puts the rows in an order that depends only on their count and the four numbers.
void shuffle(std::span<Row> rows, uint64_t seed, uint64_t epoch, uint64_t window, uint64_t reader);

} // namespace shardc::runtime
