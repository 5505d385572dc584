#pragma once

#include "passes/analysis/id_lists.h"
#include "passes/analysis/process.h"

#include <string>

/// The memory that a plan's processes will take.
namespace shardc::passes {

struct Footprint {
  /// The bytes of weights and optimizer state.
  int64_t held = 0;
  /// The bytes that hashed tables need to find, admit, evict and save their rows.
  int64_t index = 0;
  int64_t arena = 0;
  /// Whether the process holds a hashed table with no limit.
  bool grows = false;

  int64_t total() const { return held + index + arena; }
};
/// A hashed table counts as full. One with no limit counts with its initial rows.
Footprint footprintOf(const ir::Module &plan, const RowsRead &read, Process process);

/// What one of `owners` processes needs for its partition of an embedding table.
Footprint footprintOfPartition(const ir::Parameter &table, int owner, int owners);

/// The bytes of the weights and optimizer state whose placement the mode decides. A table that the
/// job replicates is on every trainer in any mode, and so is left out.
struct ModelSize {
  int64_t dense = 0, tables = 0;
  /// The name of a hashed table with no limit, or an empty string.
  std::string growing;
  bool hasTables = false;
};
ModelSize modelSizeOf(const ir::Module &plan);

/// The bytes by which a hashed table with no limit grows.
struct TableGrowth {
  int64_t heldPerRow = 0, indexPerRow = 0;
  /// The most that the admission counters take in all.
  int64_t counters = 0;
};
TableGrowth growthOf(const ir::Parameter &table);

} // namespace shardc::passes
