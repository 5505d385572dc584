#pragma once

#include "runtime/data/dataset.h"

#include <set>
#include <string>
#include <vector>

namespace shardc::runtime {

/// What another process needs to read exactly the bytes of an open dataset.
struct DatasetSnapshot {
  std::vector<std::string> files;
  std::vector<FilePin> pins;
  /// The places whose warnings the user has had already.
  std::set<std::string> warnedPlaces;
};

DatasetSnapshot snapshotOf(const Dataset &dataset);

/// Expands no globs and repeats no notes. Throws if a file no longer starts with its pinned bytes.
Dataset reopenDataset(const ir::DataSpec &spec, const DatasetSnapshot &snapshot,
                      std::vector<Feed> feeds);

} // namespace shardc::runtime
