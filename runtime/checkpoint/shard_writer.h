#pragma once

#include "runtime/checkpoint/manifest.h"
#include "runtime/checkpoint/snapshot.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/Support/Chrono.h>

#include <deque>
#include <set>

namespace shardc::runtime {

/// Writes one process's part of each checkpoint of a run. Where few of a table's rows have changed
/// since the last one, it writes only those, and links that checkpoint's files as their bases.
class ShardWriter {
public:
  /// `owner` is like "server-0". `seesChanges` tells whether all updates go through the shards.
  ShardWriter(std::string dir, std::string owner, bool seesChanges = true)
      : dir_(std::move(dir)), owner_(std::move(owner)), seesChanges_(seesChanges) {}

  /// Takes the snapshots, after which training may go on. Refuses a step that has a checkpoint.
  void begin(int64_t step, llvm::ArrayRef<const Shard *> shards);
  /// Any thread may call it, once after each `begin`. Returns the report that `commitCheckpoint`
  /// needs. Refuses trained weights that are not finite.
  std::string write(const OnProgress &onProgress = {});

private:
  std::set<std::string> tablesToExtend(llvm::ArrayRef<const Shard *> shards) const;
  bool isAsWritten(const std::string &path, const checkpoint::SavedFile &file) const;
  /// Empty if a file is gone or has been written to since, or the links cannot be made.
  std::vector<checkpoint::SavedFile> linkBases(const std::set<std::string> &tables,
                                               int64_t step) const;

  std::string dir_, owner_;
  bool seesChanges_;
  /// The checkpoint that was begun last. Its own file joins the bases once it is written.
  checkpoint::SaveReport current_;
  /// The time of the last change to each of those files, by its checksum.
  llvm::MapVector<uint64_t, llvm::sys::TimePoint<>> writtenAt_;
  std::deque<checkpoint::Snapshot> snapshots_;
};

} // namespace shardc::runtime
