#pragma once

#include "runtime/params/host_memory.h"

#include <llvm/ADT/ArrayRef.h>

#include <cstdint>
#include <vector>

namespace shardc::runtime {

/// Copies of embedding rows that other processes own, in the order that they came. Before them lies
/// a row of zeros, at the index RowIndex::kAbsent.
///
/// The cache is small beside a table and is searched in every step, so unlike RowIndex it spends
/// memory on short probes.
class RowCache {
public:
  explicit RowCache(int64_t rowStride);

  /// Each row's id.
  llvm::ArrayRef<int64_t> ids() const { return ids_; }
  /// Adding rows may invalidate this pointer.
  float *firstRow() const { return reinterpret_cast<float *>(rows_.data()) + rowStride_; }

  /// Sets an index for each id. All ops of a step ask for the same list, so the last answer is
  /// reused.
  void find(llvm::ArrayRef<int64_t> ids, int64_t *indices);
  /// Appends rows for the caller to fill. Returns false if one of the ids was cached already.
  bool add(llvm::ArrayRef<int64_t> ids);
  /// Empties the cache, but keeps its memory.
  void clear();

private:
  /// A row's index plus 1 in the low bits, or 0 if it is free.
  using Cell = uint32_t;

  Cell *cells() const { return reinterpret_cast<Cell *>(cells_.data()); }
  size_t homeOf(int64_t id) const;
  /// The id's cell, or the free one where it would go.
  Cell &cellFor(int64_t id) const;
  int64_t indexIn(Cell cell) const { return static_cast<int64_t>(cell & (cellCount_ - 1)) - 1; }
  int64_t indexOf(int64_t id) const { return indexIn(cellFor(id)); }
  void search(llvm::ArrayRef<int64_t> ids);
  void resetCells(size_t count);
  bool enterFrom(size_t first);

  int64_t rowStride_;
  GrowingMemory rows_, cells_{sizeof(Cell)};
  /// A power of two, and the shift that leaves as many bits of a hash.
  size_t cellCount_ = 0;
  int shift_ = 0;
  std::vector<int64_t> ids_;

  /// The ids and the result of the last `find`, and the number of rows at that time.
  std::vector<int64_t> asked_, answer_;
  size_t rowsWhenAsked_ = 0;
};

} // namespace shardc::runtime
