#pragma once

#include "runtime/params/host_memory.h"
#include "runtime/params/id_slots.h"
#include "runtime/params/initializer.h"

#include <optional>

namespace shardc::runtime {

/// One owner's rows of a hashed embedding table. Before them lies a row of zeros, at the index
/// RowIndex::kAbsent, so that reading an unknown id needs no branch.
///
/// Only updates count occurrences, mark use, evict and expire. A read makes just the rows that the
/// step's update would make, so it does not matter who reads which ids, or in what order.
class HashedRows {
public:
  /// The stamp of a row that came from the table's initial values.
  static constexpr IdSlots::Stamp kBeforeTraining = 1;

  HashedRows(const ir::Parameter &table, int64_t rowStride, int owner, int owners, uint64_t seed,
             RowJournal &journal);

  const IdSlots &rows() const { return rows_; }
  const RowIndex &index() const { return rows_.index(); }
  /// Adding rows may invalidate this pointer.
  float *firstRow() const { return reinterpret_cast<float *>(memory_.data()) + rowStride_; }
  bool owns(int64_t id) const { return placement_.ownerOf(id, owners_) == owner_; }

  /// `read` and `update` implement Shard::settle: they amend the `indices` that the index gave.
  void read(llvm::ArrayRef<int64_t> ids, int64_t *indices);
  void update(llvm::ArrayRef<int64_t> ids, int64_t *indices);
  void markApplied(llvm::ArrayRef<int64_t> ids, float *marks) const;
  llvm::ArrayRef<int64_t> freshRows() const { return fresh_; }
  void forgetFreshRows() { fresh_.clear(); }

  /// Reserves room for this owner's partition of a table with this many rows.
  void reserveForTable(int64_t rows);
  /// The index of a new row of zeros for an id that has none. Throws for another owner's id.
  int64_t add(int64_t id, IdSlots::Stamp stamp = kBeforeTraining);

  /// The ids whose occurrences are counted, or null if every id is admitted at once.
  const IdSlots *counters() const { return counters_ ? &*counters_ : nullptr; }
  uint64_t occurrencesAt(int64_t counter) const { return occurrences_[counter]; }
  /// The id must not have a counter yet.
  void addCounter(int64_t id, uint64_t occurrences, IdSlots::Stamp stamp);

  /// The clock that stamps are taken from.
  int64_t updates() const { return updates_; }
  void setUpdates(int64_t updates) { updates_ = updates; }

  /// The stamp of a row that is created for the next update. It ranks below the update's other
  /// rows, which have been seen before. Each update thus takes two stamps, above all earlier ones.
  IdSlots::Stamp stampOfNewRow() const { return 2 * static_cast<uint64_t>(updates_) + 2; }
  /// The stamp of the rows that this update reuses, counting updates from 1.
  static IdSlots::Stamp lastStampOf(int64_t update) {
    return 2 * static_cast<uint64_t>(update) + 1;
  }

private:
  void markUse(IdSlots::Stamp &stamp) const;
  void checkOwned(int64_t id) const;
  /// Whether one more occurrence admits the id.
  bool isDue(int64_t id) const;
  /// Like `isDue`, and resets the count of an id that is admitted.
  bool admit(int64_t id);
  void countOccurrence(int64_t id);

  const ir::Parameter &table_;
  ir::RowPartition placement_;
  int64_t rowStride_;
  int owner_, owners_;
  uint64_t seed_;
  /// Made on first use, since a table that is only read needs none.
  std::optional<Initializer> initializer_;
  RowJournal &journal_;
  IdSlots rows_;
  GrowingMemory memory_;
  std::optional<IdSlots> counters_;
  std::vector<uint32_t> occurrences_;
  int64_t updates_ = 0;
  std::vector<int64_t> fresh_;
};

} // namespace shardc::runtime
