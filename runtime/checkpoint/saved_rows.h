#pragma once

#include "runtime/checkpoint/contents.h"

#include <string>

/// The saved slices that list their rows by id: those of a hashed table, and any table's changes.
namespace shardc::runtime::checkpoint {

Error idsInDisorder(const Contents &contents, const std::string &table);

/// Gives an empty shard the rows and counters that it owns.
void loadHashedRows(const Contents &contents, const ir::Parameter &saved, const Shard &shard,
                    ProgressMeter &meter);

/// Applies the changes to a shard of a fixed table, which holds its rows of layer 0.
void loadChangedRows(const Contents &contents, const ir::Parameter &saved, const Shard &shard,
                     ProgressMeter &meter);

} // namespace shardc::runtime::checkpoint
