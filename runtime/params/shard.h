#pragma once

#include "ir/core/placement.h"
#include "ir/core/storage_size.h"
#include "runtime/params/hashed_rows.h"
#include "runtime/params/host_memory.h"
#include "runtime/params/on_progress.h"
#include "runtime/params/row_cache.h"

namespace shardc::runtime {

/// Why rows are located, which matters to a hashed table.
enum class RowAccess : uint8_t {
  Peek,  ///< The table stays as it is.
  Train, ///< An id gets a row if this occurrence admits it and the table is not frozen.
  /// Like Train, but also counts occurrences, evicts and expires. Use it once for each update, with
  /// the merged gradient's distinct ids, even if there are none.
  Update,
};

/// One process's slice of a parameter, with its optimizer state.
///
/// A row is `width` weights and then `width` values for each kind of state, so that one cache miss
/// brings all that an update needs. The state of the row as a whole comes last. A slice of a dense
/// parameter is a single row.
class Shard {
public:
  /// A shard of zeros. `memory` holds at least `ir::storedBytes(parameter, slice.count)`.
  Shard(const ir::Parameter &parameter, ir::Slice slice, Allocation memory);
  /// One owner's shard of a hashed table, with no rows yet. `seed` initializes new rows.
  Shard(const ir::Parameter &table, int owner, int owners, uint64_t seed);
  /// An empty cache for rows that other processes own.
  static Shard cacheOf(const ir::Parameter &table);

  const ir::Parameter &parameter() const { return *parameter_; }
  /// For a hashed table, the fields are the owner, the number of owners, and the current row
  /// count.
  ir::Slice slice() const;
  /// One past the highest index. A hashed table that evicts or expires has unused rows among them.
  int64_t rows() const;
  /// Null unless the parameter is a hashed table, and this is no cache of it.
  HashedRows *hashed() const { return hashed_.get(); }
  /// Null unless this shard came from `cacheOf`.
  RowCache *cache() const { return cache_.get(); }
  /// Hears of all that `settle` changes, and of the rows that it locates for an update.
  RowJournal &journal() const { return *journal_; }
  int64_t width() const { return width_; }
  int64_t rowStride() const { return rowStride_; }

  /// Slot 0 is the weights, and slot 1 + i is `parameter().state[i]`.
  float *row(int64_t index, int64_t slot = 0) const {
    return firstRow() + index * rowStride_ + slot * width_;
  }

  /// `parameter().rowState[kind]`, which follows the row's slots.
  float *rowState(int64_t index, int64_t kind = 0) const {
    return row(index, 1 + std::ssize(parameter_->state)) + kind;
  }

  /// Sets `indices` to where this slice keeps each of these rows of its table. Throws for a row
  /// that belongs to another slice. Take `row(0)` afterwards: making rows may move them. An id
  /// that gets no row has the index -1, where a row of zeros lies that must not be written.
  void locate(llvm::ArrayRef<int64_t> ids, RowAccess access, std::vector<int64_t> &indices);
  /// The first half of `locate`, which changes nothing, so that threads may each take some of the
  /// ids. A cache does not have it.
  void find(llvm::ArrayRef<int64_t> ids, int64_t *indices) const;
  /// The second half, which amends what `find` gave. Unless the table is hashed, it needs no `find`
  /// before it.
  void settle(llvm::ArrayRef<int64_t> ids, RowAccess access, int64_t *indices);

  /// Sets a mark for each of a gradient's distinct ids: 1 if the next update will apply its row,
  /// and 0 if it will drop it. Changes nothing.
  void markApplied(llvm::ArrayRef<int64_t> ids, float *marks) const;

  /// The rows that the last `locate` made, or gave to another id. No other row changes its index.
  llvm::ArrayRef<int64_t> freshRows() const {
    return hashed_ ? hashed_->freshRows() : llvm::ArrayRef<int64_t>();
  }

  /// Splits a slice that is not hashed into short runs, in order. A run is `count` elements of the
  /// parameter from `first`, which this shard keeps from `column` of `row`.
  using VisitRun =
      llvm::function_ref<void(int64_t first, int64_t count, int64_t row, int64_t column)>;
  void forEachRun(VisitRun visit) const;

  /// Takes this slice's weights from the parameter's initial values, and draws those they lack.
  /// A fixed table's rows before `fromRow` stay as they are.
  void initialize(uint64_t seed, const OnProgress &onProgress = {}, int64_t fromRow = 0);

private:
  float *firstRow() const {
    if (hashed_)
      return hashed_->firstRow();
    return cache_ ? cache_->firstRow() : reinterpret_cast<float *>(memory_.get());
  }

  const ir::Parameter *parameter_;
  ir::Slice slice_;
  int64_t width_, rowStride_;
  Allocation memory_;
  std::shared_ptr<RowJournal> journal_ = std::make_shared<RowJournal>();
  std::shared_ptr<HashedRows> hashed_;
  std::shared_ptr<RowCache> cache_;
};

} // namespace shardc::runtime
