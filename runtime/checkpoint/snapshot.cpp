#include "runtime/checkpoint/snapshot.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>
#include <cstring>

namespace shardc::runtime::checkpoint {

constexpr size_t kBlockBytes = size_t{1} << 20;

Snapshot::Snapshot(const Shard &shard, std::optional<RowChanges> changes, std::string scratchFolder)
    : shard_(shard), slice_(shard.slice()), extent_(shard.rows()),
      hasStamps_(shard.hashed() != nullptr && shard.hashed()->rows().keepsStamps()),
      floatBytes_(shard.rowStride() * sizeof(float)),
      rowBytes_(floatBytes_ + (hasStamps_ ? sizeof(IdSlots::Stamp) : 0)),
      changes_(std::move(changes)), rowsInABlock_(1 + kBlockBytes / std::max<size_t>(rowBytes_, 1)),
      scratchFolder_(std::move(scratchFolder)) {
  if (!parameter().isTable) {
    dense_.assign(shard.row(0), shard.row(0) + shard.rowStride());
    return;
  }
  if (const HashedRows *table = shard.hashed()) {
    updates_ = table->updates();
    copyCounters(*table);
    if (!changes_)
      rows_ = table->index().list();
  }
  const auto lock = shard_.journal().lock();
  shard_.journal().keepOldRow = [this](int64_t index) { keepOldRow(index); };
}

Snapshot::~Snapshot() {
  const auto lock = shard_.journal().lock();
  shard_.journal().keepOldRow = nullptr;
}

void Snapshot::copyCounters(const HashedRows &table) {
  const IdSlots *slots = table.counters();
  if (slots == nullptr)
    return;
  counters_.emplace().reserve(slots->index().size());
  for (const IndexedRow &row : slots->index().list())
    counters_->push_back({.id = row.id(),
                          .occurrences = table.occurrencesAt(row.index()),
                          .stamp = slots->stampAt(row.index())});
}

void Snapshot::sortById() {
  if (changes_) {
    std::vector<bool> isUnlisted = changes_->isChanged;
    const std::deque<IndexedRow> listed = std::exchange(changes_->rows, {});
    for (const IndexedRow &row : llvm::reverse(listed))
      if (isUnlisted[row.index()]) {
        isUnlisted[row.index()] = false;
        rows_.push_back(row);
      }
    removed_.assign(changes_->removed.begin(), changes_->removed.end());
    std::ranges::sort(removed_);
    removed_.erase(llvm::unique(removed_), removed_.end());
  }
  std::ranges::sort(rows_, {}, [](const IndexedRow &row) { return row.id(); });
  if (counters_)
    std::ranges::sort(*counters_, {}, &Counter::id);
}

int64_t Snapshot::rowCount() const { return hasIds() ? std::ssize(rows_) : extent_; }

const char *Snapshot::inShard(int64_t index, Part part) const {
  if (hasStamps_ && part.offset == floatBytes_)
    return reinterpret_cast<const char *>(&shard_.hashed()->rows().stampAt(index));
  return reinterpret_cast<const char *>(shard_.row(index)) + part.offset;
}

// A failure here belongs to the checkpoint, and must not leave an update half done.
void Snapshot::keepOldRow(int64_t index) try {
  if (failure_ || index >= extent_ || (changes_ && !changes_->contains(index)))
    return;
  if (numbers_ == nullptr) {
    numberMemory_ = allocateHost(extent_ * sizeof(uint32_t));
    numbers_ = reinterpret_cast<uint32_t *>(numberMemory_.get());
  }
  if (numbers_[index] != 0)
    return;
  if (kept_ == RowIndex::kMostRows)
    throw failure(parameter().name,
                  "over {} of its rows changed in one process during a checkpoint", kept_)
        .fix("spread the table over more servers or trainers");
  newestBlock_.append(inShard(index, {}), floatBytes_);
  if (hasStamps_)
    newestBlock_.append(inShard(index, stamp()), stamp().bytes);
  numbers_[index] = ++kept_;
  if (kept_ % rowsInABlock_ != 0)
    return;
  if (!scratch_)
    scratch_.emplace(scratchFolder_, "the old rows of a checkpoint that is being written");
  blocks_.push_back(scratch_->put(newestBlock_));
  newestBlock_.clear();
} catch (...) {
  failure_ = std::current_exception();
}

void Snapshot::read(int64_t first, int64_t count, Part part, char *out) {
  constexpr int64_t kRowsAhead = 16;
  if (!parameter().isTable) {
    std::memcpy(out, reinterpret_cast<const char *>(dense_.data()) + part.offset, part.bytes);
    return;
  }
  std::vector<std::pair<int64_t, char *>> onDisk;
  {
    const auto lock = shard_.journal().lock();
    if (failure_)
      std::rethrow_exception(failure_);
    for (int64_t position = first; position < first + count; ++position, out += part.bytes) {
      if (position + kRowsAhead < rowCount()) {
        const int64_t ahead = indexAt(position + kRowsAhead);
        __builtin_prefetch(inShard(ahead, part));
        if (numbers_ != nullptr)
          __builtin_prefetch(numbers_ + ahead);
      }
      const int64_t index = indexAt(position);
      if (numbers_ == nullptr || numbers_[index] == 0) {
        std::memcpy(out, inShard(index, part), part.bytes);
        continue;
      }
      const size_t number = numbers_[index] - 1, block = number / rowsInABlock_;
      const size_t within = number % rowsInABlock_ * rowBytes_ + part.offset;
      if (block == blocks_.size())
        newestBlock_.copy(out, part.bytes, within);
      else
        onDisk.emplace_back(blocks_[block].offset + within, out);
    }
  }
  for (const auto &[offset, place] : onDisk)
    scratch_->read({.offset = offset, .size = part.bytes}, place);
}

} // namespace shardc::runtime::checkpoint
