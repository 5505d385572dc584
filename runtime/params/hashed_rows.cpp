#include "runtime/params/hashed_rows.h"

#include "ir/support/error.h"
#include "ir/support/system_limits.h"

#include <llvm/ADT/ArrayRef.h>

#include <algorithm>

namespace shardc::runtime {

static void checkRoom(const IdSlots &slots, const ir::Parameter &table) {
  if (slots.index().size() == RowIndex::kMostRows)
    throw failure("", "one process can hold {} ids of '{}', and no more", RowIndex::kMostRows,
                  table.name)
        .fix("spread the table over more servers or trainers, or a lower `max_rows`");
}

/// Calls `grow`, which can fail only for lack of memory for the rows or their index, and explains
/// that failure.
template <typename Grow>
static auto growing(const IdSlots &slots, const ir::Parameter &table, Grow grow) {
  try {
    return grow();
  } catch (const std::exception &) {
    throw failure("", "the hashed table '{}' has outgrown the memory at {} ids in one process{}",
                  table.name, slots.index().size(), underMemoryLimit())
        .fix(fmt::format("{} `max_rows` under [tables.\"{}\"], or use more servers or memory",
                         table.maxRows == 0 ? "set" : "lower", table.name));
  }
}

HashedRows::HashedRows(const ir::Parameter &table, int64_t rowStride, int owner, int owners,
                       uint64_t seed, RowJournal &journal)
    : table_(table), placement_(ir::rowPartitionOf(table)), rowStride_(rowStride), owner_(owner),
      owners_(owners), seed_(seed), journal_(journal),
      rows_(placement_, table.maxRows, /*expires=*/table.expireAfter > 0, &journal),
      memory_(rowStride * sizeof(float)) {
  if (table.admitAfter > 1)
    counters_.emplace(placement_, ir::mostAdmissionCounters(table), /*expires=*/false);
}

void HashedRows::checkOwned(int64_t id) const {
  if (!owns(id))
    throw failure("", "row {} of '{}' is not held here", static_cast<uint64_t>(id), table_.name)
        .fix("rebuild the plan with `shardc transpile`, and start every role from it");
}

void HashedRows::reserveForTable(int64_t rows) {
  const int shards = placement_.virtualShards, own = (shards - owner_ + owners_ - 1) / owners_;
  growing(rows_, table_,
          [&] { rows_.reserve(std::min(rows / shards * own, RowIndex::kMostRows)); });
}

int64_t HashedRows::add(int64_t id, IdSlots::Stamp stamp) {
  checkOwned(id);
  checkRoom(rows_, table_);
  const int64_t index = growing(rows_, table_, [&] {
    // The row of zeros, those made so far, and this one.
    memory_.reserve((rows_.extent() + 2) * rowStride_ * sizeof(float));
    return rows_.add(id, stamp);
  });
  journal_.beforeChange(id, index);
  std::fill_n(firstRow() + index * rowStride_, rowStride_, 0.0F);
  return index;
}

void HashedRows::addCounter(int64_t id, uint64_t occurrences, IdSlots::Stamp stamp) {
  checkOwned(id);
  checkRoom(*counters_, table_);
  const int64_t counter = growing(*counters_, table_, [&] {
    const int64_t added = counters_->add(id, stamp);
    occurrences_.resize(counters_->extent());
    return added;
  });
  occurrences_[counter] =
      static_cast<uint32_t>(std::min<uint64_t>(occurrences, table_.admitAfter - 1));
}

bool HashedRows::isDue(int64_t id) const {
  if (!counters_)
    return true;
  const int64_t counter = counters_->index().find(id);
  return counter != RowIndex::kAbsent && int64_t{occurrences_[counter]} + 1 >= table_.admitAfter;
}

bool HashedRows::admit(int64_t id) {
  if (!isDue(id))
    return false;
  if (counters_)
    occurrences_[counters_->index().find(id)] = 0;
  return true;
}

void HashedRows::read(llvm::ArrayRef<int64_t> ids, int64_t *indices) {
  if (table_.frozen)
    return;
  if (!initializer_)
    initializer_.emplace(table_, seed_);
  for (size_t position = 0; position < ids.size(); ++position) {
    if (indices[position] != RowIndex::kAbsent)
      continue;
    // The list may hold an id twice.
    const int64_t id = ids[position];
    indices[position] = index().find(id);
    if (indices[position] == RowIndex::kAbsent && admit(id)) {
      indices[position] = add(id, stampOfNewRow());
      fresh_.push_back(indices[position]);
      initializer_->drawRow(id, firstRow() + indices[position] * rowStride_);
    }
  }
}

void HashedRows::markUse(IdSlots::Stamp &stamp) const {
  if (stamp < stampOfNewRow())
    stamp = stampOfNewRow() + 1;
}

void HashedRows::countOccurrence(int64_t id) {
  const int64_t counter = counters_->index().find(id);
  if (counter == RowIndex::kAbsent) {
    addCounter(id, 1, stampOfNewRow());
    return;
  }
  ++occurrences_[counter];
  markUse(counters_->stampAt(counter));
}

void HashedRows::markApplied(llvm::ArrayRef<int64_t> ids, float *marks) const {
  std::vector<int64_t> indices(ids.size());
  index().find(ids, indices.data());
  // The stamps that the update will leave.
  std::vector<IdSlots::Stamp> stamps(ids.size(), stampOfNewRow());
  for (size_t position = 0; position < ids.size(); ++position)
    if (indices[position] != RowIndex::kAbsent && rows_.keepsStamps())
      markUse(stamps[position] = rows_.stampAt(indices[position]));
    else if (indices[position] == RowIndex::kAbsent && !isDue(ids[position]))
      stamps[position] = IdSlots::kForgotten;
  rows_.predictTrim(ids, stamps);
  std::ranges::transform(stamps, marks, [](IdSlots::Stamp stamp) {
    return stamp == IdSlots::kForgotten ? 0.0F : 1.0F;
  });
}

void HashedRows::update(llvm::ArrayRef<int64_t> ids, int64_t *indices) {
  read(ids, indices);
  for (size_t position = 0; !journal_.isIdle() && position < ids.size(); ++position)
    if (indices[position] != RowIndex::kAbsent)
      journal_.beforeChange(ids[position], indices[position]);
  if (!counters_ && !rows_.keepsStamps())
    return;
  for (size_t position = 0; position < ids.size(); ++position)
    if (indices[position] != RowIndex::kAbsent && rows_.keepsStamps())
      markUse(rows_.stampAt(indices[position]));
    else if (indices[position] == RowIndex::kAbsent && counters_)
      countOccurrence(ids[position]);
  const IdSlots::Stamp latest = lastStampOf(++updates_);

  if (counters_)
    counters_->trim(latest);
  if (!rows_.keepsStamps())
    return;
  if (table_.expireAfter > 0 && updates_ >= table_.expireAfter)
    rows_.expire(lastStampOf(updates_ - table_.expireAfter), latest);
  rows_.trim(latest);
  // A step may bring more ids than a virtual shard has room for.
  for (int64_t &index : llvm::MutableArrayRef(indices, ids.size()))
    if (index != RowIndex::kAbsent && rows_.stampAt(index) == IdSlots::kForgotten)
      index = RowIndex::kAbsent;
}

} // namespace shardc::runtime
