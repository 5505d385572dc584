#pragma once

#include "runtime/checkpoint/contents.h"

#include <llvm/ADT/STLFunctionalExtras.h>

#include <string>

/// The saved slices of a hashed table: one from each of its holders, sorted by id.
namespace shardc::runtime::checkpoint {

struct SavedRow {
  uint64_t id = 0;
  size_t slice = 0;
  int64_t position = 0; ///< Within its slice.

  auto operator<=>(const SavedRow &) const = default;
};

/// Merges the slices' ids, and visits each row in their order.
void forEachSavedRow(const Contents &contents, const std::string &table, ProgressMeter &meter,
                     llvm::function_ref<void(const SavedRow &)> visit);

/// Gives an empty shard the rows and counters that it owns.
void loadHashedRows(const Contents &contents, const ir::Parameter &saved, const Shard &shard,
                    ProgressMeter &meter);

} // namespace shardc::runtime::checkpoint
