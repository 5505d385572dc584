#pragma once

#include "ir/core/storage_size.h"
#include "runtime/params/host_memory.h"

#include <llvm/ADT/ArrayRef.h>

#include <array>
#include <bit>
#include <cstdint>
#include <vector>

namespace shardc::runtime {

/// A bijection in which each bit of the result depends on all bits of `bits`.
constexpr uint64_t scrambled(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

/// An id with the index of its row, in 12 bytes. All zeros is none.
class IndexedRow {
public:
  IndexedRow() = default;
  IndexedRow(uint64_t id, int64_t index)
      : id_(std::bit_cast<Halves>(id)), number_(static_cast<uint32_t>(index + 1)) {}

  uint64_t id() const { return std::bit_cast<uint64_t>(id_); }
  int64_t index() const { return int64_t{number_} - 1; }
  bool isNone() const { return number_ == 0; }

private:
  using Halves = std::array<uint32_t, 2>;

  Halves id_{};
  uint32_t number_ = 0;
};

/// A hash map from ids to the indices of their rows.
///
/// Its cells hold both, and probing is linear, so a lookup is one cache miss. It grows by a third,
/// whereas a general hash map doubles, and then takes half as much memory again.
class RowIndex {
public:
  static constexpr int64_t kAbsent = -1;
  static constexpr int64_t kMostRows = (int64_t{1} << 32) - 1;

  RowIndex();

  int64_t size() const { return size_; }
  int64_t find(int64_t id) const;
  /// Sets an index for each id, faster than one at a time.
  void find(llvm::ArrayRef<int64_t> ids, int64_t *indices) const;
  /// The id must be absent, and the index below kMostRows.
  void insert(int64_t id, int64_t index);
  /// The id must be present.
  void erase(int64_t id);
  /// Makes room for about this many ids, so that it need not grow while they come.
  void reserve(int64_t count);
  /// All rows, in no order.
  std::vector<IndexedRow> list() const;

private:
  /// Each part grows alone, so that growing stalls a step, and takes memory, for few of the ids.
  struct Part {
    Allocation memory;
    llvm::MutableArrayRef<IndexedRow> cells;
    size_t used = 0;

    IndexedRow *home(uint64_t hash) const;
    IndexedRow *after(IndexedRow *cell) const;
    /// The id's cell, or the free one where it would go.
    IndexedRow *cellFor(uint64_t id, uint64_t hash) const;
    void resize(size_t count);
  };

  std::array<Part, ir::row_index::kParts> parts_;
  int64_t size_ = 0;
};

} // namespace shardc::runtime
