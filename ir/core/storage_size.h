#pragma once

#include <cstddef>
#include <cstdint>

/// How much memory parameters take. The runtime sizes its storage by these rules and the cost model
/// predicts by them, so the two cannot drift apart.
namespace shardc::ir {

struct Parameter;

/// The bytes of weights and optimizer state in `units` rows of an embedding table, or in `units`
/// elements of a dense parameter.
int64_t storedBytes(const Parameter &parameter, int64_t units);

/// The most ids of a hashed table, on all servers together, that are counted for admission.
int64_t mostAdmissionCounters(const Parameter &table);

/// The peak bytes that one process needs for a hashed table beyond `storedBytes`. It reaches the
/// peak while it saves the table.
int64_t bookkeepingBytes(const Parameter &table, int64_t rows, int64_t counters);

/// The hash map from a hashed table's ids to its rows.
namespace row_index {
inline constexpr size_t kParts = 64, kCellBytes = 12;
/// A part starts as one page.
inline constexpr size_t kLeastCells = 4096 / kCellBytes;

// A part is from three to four fifths full, which is 15 to 20 bytes for each id.
constexpr bool mustGrow(size_t used, size_t cells) { return 5 * used >= 4 * cells; }
constexpr size_t grown(size_t cells) { return cells * 4 / 3; }
} // namespace row_index

/// The lists from which a virtual shard evicts.
namespace eviction {
/// One in this many of a virtual shard's ids is sorted out for eviction at a time.
inline constexpr int64_t kSortedAhead = 8;
/// A full virtual shard has room for one more id for each this many.
inline constexpr int64_t kSpareMembers = 32;
} // namespace eviction

} // namespace shardc::ir
