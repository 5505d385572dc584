#pragma once

#include "ir/core/module.h"

#include <map>
#include <string>

namespace shardc::runtime {

/// The mean number of distinct ids.
struct IdCounts {
  double inLocalBatch = 0, inGlobalBatch = 0;
};

/// Counts over the first batches of a plan's training files, in the files' order. The result is by
/// the table that each `distinct_ids` names, and is empty for a job that samples negatives.
/// Throws for bad data.
std::map<std::string, IdCounts> countDistinctIds(const ir::Module &plan);

} // namespace shardc::runtime
