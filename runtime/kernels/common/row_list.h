#pragma once

#include "runtime/kernels/common/loop_part.h"
#include "runtime/params/shard.h"

#include <vector>

namespace shardc::runtime {

/// Rows of a table that several threads locate and then use.
class RowList {
public:
  explicit RowList(Shard &table) : table_(&table) {}

  /// `ids` must outlive their use.
  void reset(llvm::ArrayRef<int64_t> ids) {
    ids_ = ids;
    indices_.resize(ids.size());
  }
  /// Call it between `reset` and `indicesOf`. It does as `Shard::locate` of each list in turn, but
  /// leaves a fixed table's rows to the thread that uses them.
  static void locateAll(ThreadPool &pool, llvm::MutableArrayRef<RowList> lists, RowAccess access);
  /// Threads may call it at once for different ranges.
  llvm::ArrayRef<int64_t> indicesOf(LoopPart::Range range);
  /// Likewise, copies the part's weights to their place among those of all rows.
  void gather(LoopPart part, float *all);

  const Shard &table() const { return *table_; }
  int64_t size() const { return std::ssize(ids_); }
  /// For `splitLoops`, if a row costs `floats` once it is in the cache.
  int64_t costAt(int64_t floats) const;

private:
  void find(LoopPart::Range range);

  Shard *table_;
  llvm::ArrayRef<int64_t> ids_;
  std::vector<int64_t> indices_;
};

} // namespace shardc::runtime
