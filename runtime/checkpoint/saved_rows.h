#pragma once

#include "runtime/checkpoint/contents.h"

#include <string>

/// The saved slices of a hashed table: one from each of its holders, sorted by id.
namespace shardc::runtime::checkpoint {

Error idsInDisorder(const Contents &contents, const std::string &table);

/// Gives an empty shard the rows and counters that it owns.
void loadHashedRows(const Contents &contents, const ir::Parameter &saved, const Shard &shard,
                    ProgressMeter &meter);

} // namespace shardc::runtime::checkpoint
