#pragma once

#include "runtime/state/host_memory.h"
#include "runtime/state/initializer.h"
#include "runtime/state/row_index.h"

#include <optional>

namespace shardc::runtime {

/// The rows that one of `servers` has made of a hashed table. Before them lies a row of zeros, at
/// the index RowIndex::kAbsent, so that reading an unknown id needs no branch.
class HashedRows {
public:
  HashedRows(const ir::Parameter &table, int64_t rowStride, int server, int servers, uint64_t seed);

  const RowIndex &index() const { return index_; }
  /// Making rows may move it.
  float *firstRow() const { return reinterpret_cast<float *>(memory_.data()) + rowStride_; }
  bool owns(int64_t id) const;

  /// Makes the rows that it lacks, with weights from the initializer and state of zeros.
  void findOrMake(llvm::ArrayRef<int64_t> ids, int64_t *indices);
  llvm::ArrayRef<int64_t> freshRows() const { return fresh_; }
  /// The index of the id's row, which is all zeros if it is new. Throws for another server's id.
  int64_t add(int64_t id);

private:
  const ir::Parameter &table_;
  int64_t rowStride_;
  int server_, servers_;
  uint64_t seed_;
  /// Made on first use, since a table that is only read needs none.
  std::optional<Initializer> initializer_;
  RowIndex index_;
  GrowingMemory memory_;
  std::vector<int64_t> fresh_;
};

} // namespace shardc::runtime
