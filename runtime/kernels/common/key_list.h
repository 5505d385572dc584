#pragma once

#include <cstdint>

namespace shardc::runtime {

/// One list of ids among a batch's keys. The result of `row_keys` is one of these for each list,
/// then the lists' keys end to end, and then the padding's key, which is the largest.
struct KeyList {
  /// Where the list lies among the keys.
  uint32_t first, count;
  /// Its keys from `firstKey` on stand for a table's `rows` rows.
  uint32_t firstKey, rows;
};

} // namespace shardc::runtime
