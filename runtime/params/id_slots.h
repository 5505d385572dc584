#pragma once

#include "ir/core/placement.h"
#include "runtime/params/row_journal.h"

#include <vector>

namespace shardc::runtime {

/// Assigns ids the indices 0, 1 and so on. With a limit, each virtual shard gets an equal part of
/// it, and evicts (forgets) its least recently used ids. Which ones depends only on the ids and
/// their stamps: never on the order of any calls, nor on which other virtual shards this process
/// holds. Ids may also expire by their stamps alone.
class IdSlots {
public:
  /// When an id was last used. Larger is later.
  using Stamp = uint64_t;

  /// A `limit` of 0 is none. Stamps are kept if there is a limit, or if ids expire. A `journal`
  /// hears of each id that is forgotten.
  IdSlots(ir::RowPartition placement, int64_t limit, bool expires, RowJournal *journal = nullptr);

  const RowIndex &index() const { return index_; }
  bool keepsStamps() const { return !members_.empty(); }
  /// One past the highest index that was ever given.
  int64_t extent() const { return extent_; }

  void reserve(int64_t count) { index_.reserve(count); }
  /// The id must be absent. It may take the index of one that was forgotten.
  int64_t add(int64_t id, Stamp stamp);
  /// Needs stamps. After a `trim` or an `expire`, a stamp may only be set above their `now`.
  Stamp &stampAt(int64_t index) const { return reinterpret_cast<Stamp *>(stamps_.data())[index]; }
  /// Forgets ids until every virtual shard is within its limit. `now` is the latest stamp so far.
  /// Their stamps become kForgotten.
  void trim(Stamp now);
  /// Forgets every id whose stamp is at most `last`, as `trim` does. On average, the work follows
  /// the ids that are used or forgotten, and not the number that stay.
  void expire(Stamp last, Stamp now);
  /// Predicts the next `trim`. `ids` will be the newest by then, with these `stamps`. Sets to
  /// kForgotten the stamps of those that will be evicted even so, and ignores any that are
  /// kForgotten already.
  void predictTrim(llvm::ArrayRef<int64_t> ids, llvm::MutableArrayRef<Stamp> stamps) const;

  static constexpr Stamp kForgotten = 0;

private:
  /// The ids of one virtual shard. Sorting out the oldest for many evictions at once keeps a use
  /// down to one store, where a linked list would cost three cache misses.
  struct Members {
    /// The ids that were oldest at `sortedAt`, the very oldest last.
    std::vector<int64_t> oldest;
    std::vector<int64_t> others;
    Stamp sortedAt = 0;

    int64_t size() const { return std::ssize(oldest) + std::ssize(others); }
  };

  int64_t limitOf(int shard) const;
  void sortOutOldest(Members &members, int64_t count, Stamp now);
  void forgetOldest(Members &members);
  /// Returns the least stamp that remains.
  Stamp expireAmong(Members &members, Stamp last, Stamp now);

  ir::RowPartition placement_;
  RowJournal *journal_;
  int64_t limit_, extent_ = 0;
  RowIndex index_;
  GrowingMemory stamps_{sizeof(Stamp)};
  std::vector<Members> members_;
  /// For each virtual shard, a stamp that none of its ids is below. Empty unless ids expire.
  std::vector<Stamp> leastStamps_;
  std::vector<int> overfull_;
  std::vector<uint32_t> freed_;
};

} // namespace shardc::runtime
