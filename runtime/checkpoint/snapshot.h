#pragma once

#include "ir/support/scratch_file.h"
#include "runtime/params/shard.h"

#include <exception>

namespace shardc::runtime::checkpoint {

/// A shard as it was at one moment, for one other thread to read while training goes on.
///
/// A dense parameter is copied at once. A table's row is copied only before its first change, and
/// those copies go to disk. Copying pages, as `fork` does, would soon double the memory, since
/// updates are scattered.
class Snapshot {
public:
  /// An admission counter, as it is saved.
  struct Counter {
    uint64_t id, occurrences, stamp;
  };

  /// With `changes`, it holds only the rows that they list. Nothing may use the shard during this
  /// call. Old rows go to a nameless file in `scratchFolder`.
  Snapshot(const Shard &shard, std::optional<RowChanges> changes, std::string scratchFolder);
  Snapshot(const Snapshot &) = delete;
  Snapshot &operator=(const Snapshot &) = delete;
  ~Snapshot();

  /// The slow part of the snapshot, for the reading thread to call before all that follows.
  void sortById();

  const ir::Parameter &parameter() const { return shard_.parameter(); }
  /// Of the whole shard.
  ir::Slice slice() const { return slice_; }
  int64_t width() const { return shard_.width(); }
  bool isPartial() const { return changes_.has_value(); }
  bool hasIds() const { return isPartial() || parameter().isHashed; }
  bool hasStamps() const { return hasStamps_; }
  int64_t updates() const { return updates_; }
  int64_t rowCount() const;
  /// Needs `hasIds`.
  llvm::ArrayRef<IndexedRow> rows() const { return rows_; }
  llvm::ArrayRef<uint64_t> removed() const { return removed_; }
  const std::optional<std::vector<Counter>> &counters() const { return counters_; }

  /// Some bytes of each row: its floats as the shard lays them out, and then its stamp.
  struct Part {
    size_t offset = 0, bytes = 0;
  };
  Part stamp() const { return {.offset = floatBytes_, .bytes = sizeof(IdSlots::Stamp)}; }
  /// Copies that part of `count` rows from the `first`, end to end.
  void read(int64_t first, int64_t count, Part part, char *out);

private:
  int64_t indexAt(int64_t position) const { return hasIds() ? rows_[position].index() : position; }
  const char *inShard(int64_t index, Part part) const;
  void copyCounters(const HashedRows &table);
  void keepOldRow(int64_t index);

  /// A copy, which shares the rows.
  Shard shard_;
  ir::Slice slice_;
  int64_t extent_, updates_ = 0;
  bool hasStamps_;
  size_t floatBytes_, rowBytes_;
  std::optional<RowChanges> changes_;
  std::vector<float> dense_;
  std::vector<IndexedRow> rows_;
  std::vector<uint64_t> removed_;
  std::optional<std::vector<Counter>> counters_;

  // The old rows, which need the journal's lock. All but the newest block are on disk.
  Allocation numberMemory_;
  /// By index: 0, or the old row's number, from 1.
  uint32_t *numbers_ = nullptr;
  uint32_t kept_ = 0;
  size_t rowsInABlock_;
  std::string scratchFolder_, newestBlock_;
  std::optional<ScratchFile> scratch_;
  std::vector<ScratchFile::Extent> blocks_;
  std::exception_ptr failure_;
};

} // namespace shardc::runtime::checkpoint
