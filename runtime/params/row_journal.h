#pragma once

#include "runtime/params/row_index.h"

#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <vector>

namespace shardc::runtime {

/// What has happened to a table's rows between two snapshots.
struct RowChanges {
  /// By index: whether the row that now lies there has changed.
  std::vector<bool> isChanged;
  /// In the order of their first change. An index that has passed to another id comes again.
  std::deque<IndexedRow> rows;
  std::deque<uint64_t> removed;

  int64_t size() const { return std::ssize(rows) + std::ssize(removed); }
  bool contains(int64_t index) const { return index < std::ssize(isChanged) && isChanged[index]; }
};

/// Hears of each change to a shard's rows before it is made. It lists them for the next checkpoint,
/// and lets the one that is being written keep the old values. Every call needs the lock.
class RowJournal {
public:
  /// Rows do not move in memory either while another thread holds it.
  std::unique_lock<std::mutex> lock() { return std::unique_lock(mutex_); }

  bool isIdle() const { return !changes_ && !keepOldRow; }
  void beforeChange(uint64_t id, int64_t index) {
    if (keepOldRow)
      keepOldRow(index);
    if (changes_ && !changes_->contains(index))
      list(id, index);
  }
  void beforeRemoval(uint64_t id, int64_t index);

  /// Null before the first `restart`, and once there have been too many.
  const RowChanges *changes() const { return changes_ ? &*changes_ : nullptr; }
  /// Gives the changes so far, and lists up to `most` from now on.
  std::optional<RowChanges> restart(int64_t most);

  std::function<void(int64_t index)> keepOldRow;

private:
  void list(uint64_t id, int64_t index);
  void stopIfTooMany();

  std::mutex mutex_;
  std::optional<RowChanges> changes_;
  int64_t most_ = 0;
};

} // namespace shardc::runtime
