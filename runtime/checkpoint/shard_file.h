#pragma once

#include "runtime/checkpoint/manifest.h"

#include <string>

namespace shardc::runtime::checkpoint {

/// Writes one process's shards into `folder`, with little memory beyond theirs.
SavedFile writeShardFile(const std::string &folder, const std::string &name,
                         llvm::ArrayRef<const Shard *> shards, ProgressMeter &meter);

} // namespace shardc::runtime::checkpoint
