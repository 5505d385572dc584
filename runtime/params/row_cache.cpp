#include "runtime/params/row_cache.h"

#include "ir/support/error.h"
#include "runtime/params/row_index.h"

#include <algorithm>
#include <bit>

namespace shardc::runtime {

/// How many ids a prefetch runs ahead.
constexpr size_t kCellsAhead = 16;

/// The bits of a cell that no index needs hold more of the hash, so that a probe seldom has to read
/// another row's id.
static uint32_t tagOf(int64_t id, size_t cellCount) {
  return static_cast<uint32_t>(scrambled(id) & ~(cellCount - 1));
}

RowCache::RowCache(int64_t rowStride) : rowStride_(rowStride), rows_(rowStride * sizeof(float)) {
  resetCells(2);
}

size_t RowCache::homeOf(int64_t id) const { return scrambled(id) >> shift_; }

RowCache::Cell &RowCache::cellFor(int64_t id) const {
  const Cell tag = tagOf(id, cellCount_);
  for (size_t place = homeOf(id);; place = (place + 1) & (cellCount_ - 1)) {
    Cell &cell = cells()[place];
    if (cell == 0 || ((cell ^ tag) < cellCount_ && ids_[(cell ^ tag) - 1] == id))
      return cell;
  }
}

void RowCache::search(llvm::ArrayRef<int64_t> ids) {
  asked_.assign(ids.begin(), ids.end());
  answer_.resize(ids.size());
  for (size_t position = 0; position < ids.size(); ++position) {
    // Prefetches the cell first and, once that has arrived, the id that it points to.
    if (position + kCellsAhead < ids.size()) {
      __builtin_prefetch(cells() + homeOf(ids[position + kCellsAhead]));
      const Cell cell = cells()[homeOf(ids[position + kCellsAhead / 2])];
      __builtin_prefetch(ids_.data() + std::max<int64_t>(indexIn(cell), 0));
    }
    answer_[position] = indexOf(ids[position]);
  }
}

void RowCache::find(llvm::ArrayRef<int64_t> ids, int64_t *indices) {
  if (!ids.equals(asked_))
    search(ids);
  else if (rowsWhenAsked_ != ids_.size())
    for (size_t position = 0; position < ids.size(); ++position)
      if (answer_[position] == RowIndex::kAbsent)
        answer_[position] = indexOf(ids[position]);
  rowsWhenAsked_ = ids_.size();
  std::ranges::copy(answer_, indices);
}

void RowCache::resetCells(size_t count) {
  cells_.reserve(count * sizeof(Cell));
  cellCount_ = count;
  shift_ = 64 - std::countr_zero(count);
  std::fill_n(cells(), count, 0);
}

bool RowCache::enterFrom(size_t first) {
  for (size_t index = first; index < ids_.size(); ++index) {
    if (index + kCellsAhead < ids_.size())
      __builtin_prefetch(cells() + homeOf(ids_[index + kCellsAhead]));
    Cell &cell = cellFor(ids_[index]);
    if (cell != 0)
      return false;
    cell = static_cast<Cell>(index + 1) | tagOf(ids_[index], cellCount_);
  }
  return true;
}

bool RowCache::add(llvm::ArrayRef<int64_t> ids) {
  const size_t before = ids_.size(), after = before + ids.size();
  if (after > RowIndex::kMostRows)
    throw failure("", "a trainer can cache {} rows of a table, and no more", RowIndex::kMostRows)
        .fix("lower --geo-steps");
  ids_.insert(ids_.end(), ids.begin(), ids.end());
  rows_.reserve((1 + after) * rowStride_ * sizeof(float));
  if (2 * after <= cellCount_)
    return enterFrom(before);
  resetCells(std::bit_ceil(2 * after));
  return enterFrom(0);
}

void RowCache::clear() {
  ids_.clear();
  asked_.clear();
  answer_.clear();
  resetCells(cellCount_);
}

} // namespace shardc::runtime
