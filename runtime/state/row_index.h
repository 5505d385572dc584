#pragma once

#include <llvm/ADT/ArrayRef.h>

#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <vector>

namespace shardc::runtime {

/// An id of a hashed table in two halves, so that with a 32-bit index it takes 12 bytes and not 16.
using PackedId = std::array<uint32_t, 2>;

struct IndexedRow {
  PackedId packedId;
  uint32_t index;

  uint64_t id() const { return std::bit_cast<uint64_t>(packedId); }
};

/// Where a hashed table keeps the row of each id. Rows are numbered in the order that they came.
class RowIndex {
public:
  static constexpr int64_t kAbsent = -1;
  static constexpr int64_t kMostRows = int64_t{1} << 32;

  RowIndex();
  RowIndex(const RowIndex &) = delete;
  RowIndex &operator=(const RowIndex &) = delete;
  ~RowIndex();

  int64_t size() const { return size_; }
  /// Sets an index for each id.
  void find(llvm::ArrayRef<int64_t> ids, int64_t *indices) const;
  /// Gives the id the index `size()`, which must be below kMostRows, unless it has one already.
  int64_t add(int64_t id);
  /// By id, as unsigned.
  std::vector<IndexedRow> sorted() const;

private:
  struct Maps;

  std::unique_ptr<Maps> maps_;
  int64_t size_ = 0;
};

} // namespace shardc::runtime
