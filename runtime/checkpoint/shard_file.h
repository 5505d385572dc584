#pragma once

#include "runtime/checkpoint/manifest.h"
#include "runtime/checkpoint/snapshot.h"

namespace shardc::runtime::checkpoint {

/// Writes one process's snapshots, which must be sorted, and gives their slices in the same order.
/// Refuses trained weights that are not finite.
SavedFile writeShardFile(const std::string &folder, const std::string &name, int64_t step,
                         llvm::ArrayRef<Snapshot *> snapshots, ProgressMeter &meter);

} // namespace shardc::runtime::checkpoint
