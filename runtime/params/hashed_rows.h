#pragma once

#include "runtime/params/host_memory.h"
#include "runtime/params/id_slots.h"
#include "runtime/params/initializer.h"

#include <optional>

namespace shardc::runtime {

/// The rows that one of `servers` holds of a hashed table. Before them lies a row of zeros, at the
/// index RowIndex::kAbsent, so that reading an unknown id needs no branch.
///
/// Only updates count sightings, mark use and evict. A read makes just the rows that the step's
/// update would make, so it does not matter who reads which ids, or in what order.
class HashedRows {
public:
  /// The stamp of a row that came from a file with no stamps.
  static constexpr IdSlots::Stamp kBeforeTraining = 1;

  HashedRows(const ir::Parameter &table, int64_t rowStride, int server, int servers, uint64_t seed);

  /// The most ids, on all servers together, whose sightings are counted.
  static int64_t mostCounters(const ir::Parameter &table);
  /// The most that one process needs beside the rows' floats, which is while it saves them.
  static int64_t bookkeepingBytes(const ir::Parameter &table, int64_t rows, int64_t counters);

  const IdSlots &rows() const { return rows_; }
  const RowIndex &index() const { return rows_.index(); }
  /// Making rows may move it.
  float *firstRow() const { return reinterpret_cast<float *>(memory_.data()) + rowStride_; }
  bool owns(int64_t id) const { return placement_.serverOf(id, servers_) == server_; }

  /// The first three are Shard::locate for each kind of access.
  void peek(llvm::ArrayRef<int64_t> ids, int64_t *indices);
  void read(llvm::ArrayRef<int64_t> ids, int64_t *indices);
  void update(llvm::ArrayRef<int64_t> ids, int64_t *indices);
  void markApplied(llvm::ArrayRef<int64_t> ids, float *marks) const;
  llvm::ArrayRef<int64_t> freshRows() const { return fresh_; }

  /// Prepares for its share of a table of this many rows.
  void reserveShareOf(int64_t rows);
  /// The index of a new row of zeros for an id that has none. Throws for another server's id.
  int64_t add(int64_t id, IdSlots::Stamp stamp = kBeforeTraining);

  /// The ids whose sightings are counted, or null if every id gets a row at once.
  const IdSlots *counters() const { return counters_ ? &*counters_ : nullptr; }
  uint64_t sightingsAt(int64_t counter) const { return sightings_[counter]; }
  /// For an id that has no counter.
  void addCounter(int64_t id, uint64_t sightings, IdSlots::Stamp stamp);

  /// The clock that stamps are taken from.
  int64_t updates() const { return updates_; }
  void setUpdates(int64_t updates) { updates_ = updates; }

  /// That of a row made for the next update, which ranks below the others in it: they have been
  /// seen before. Each update thus takes two stamps, and all earlier ones are lower.
  IdSlots::Stamp stampOfNewcomer() const { return 2 * static_cast<uint64_t>(updates_) + 2; }

private:
  void markUse(IdSlots::Stamp &stamp) const;
  void checkOwned(int64_t id) const;
  /// Whether one more sighting earns the id a row.
  bool isDue(int64_t id) const;
  /// The same, and if so its count starts again.
  bool admit(int64_t id);
  void countSighting(int64_t id);

  const ir::Parameter &table_;
  ir::RowPartition placement_;
  int64_t rowStride_;
  int server_, servers_;
  uint64_t seed_;
  /// Made on first use, since a table that is only read needs none.
  std::optional<Initializer> initializer_;
  IdSlots rows_;
  GrowingMemory memory_;
  std::optional<IdSlots> counters_;
  std::vector<uint32_t> sightings_;
  int64_t updates_ = 0;
  std::vector<int64_t> fresh_;
};

} // namespace shardc::runtime
