#include "runtime/kernels/comm/row_merge.h"

#include "runtime/simd/rows.h"

#include <llvm/ADT/STLExtras.h>

#include <bit>
#include <utility>

namespace shardc::runtime::comm {

/// Shrinking would make the next growth write zeros again.
static int64_t *roomFor(size_t count, std::vector<int64_t> &values) {
  values.resize(std::max(values.size(), count));
  return values.data();
}

// A fixed table has no virtual shards of its own, and any will do.
RowMerge::RowMerge(ir::RowPartition placement)
    : shards_{placement.virtualShards > 0 ? placement.virtualShards
                                          : ir::RowPartition::kMostVirtualShards} {}

llvm::ArrayRef<int64_t> RowMerge::choose(int64_t part, size_t most) {
  const ir::RowPartition shards = shards_;
  const auto firstOf = [&](int64_t index) {
    return shards.virtualShards * index / std::ssize(parts_);
  };
  const int64_t first = firstOf(part);
  const uint64_t shardCount = firstOf(part + 1) - first;
  Part &own = parts_[part];
  int64_t *const positions = roomFor(most, own.positions), *const ids = roomFor(most, own.chosen);
  size_t count = 0;
  for (const auto [list, chosen] : llvm::zip_equal(lists_, own.counts)) {
    const size_t before = count;
    // A branch for each id could not be predicted, so 64 of them make a mask first.
    for (size_t base = 0; base < list.size(); base += 64) {
      const llvm::ArrayRef<int64_t> block = list.drop_front(base).take_front(64);
      uint64_t mask = 0;
      for (const int64_t id : llvm::reverse(block))
        mask = 2 * mask +
               (static_cast<uint64_t>(shards.virtualShardOf(id) - first) < shardCount ? 1 : 0);
      for (; mask != 0; mask &= mask - 1, ++count) {
        positions[count] = static_cast<int64_t>(base) + std::countr_zero(mask);
        ids[count] = block[std::countr_zero(mask)];
      }
    }
    chosen = static_cast<int64_t>(count - before);
  }
  return {ids, count};
}

void RowMerge::findDistinct(int64_t part) {
  Part &own = parts_[part];
  own.counts.clear();
  size_t most = 0;
  for (const llvm::ArrayRef<int64_t> list : lists_)
    most += own.counts.emplace_back(std::ssize(list));
  llvm::ArrayRef<int64_t> chosen;
  if (!isWhole()) {
    chosen = choose(part, most);
    most = chosen.size();
  }
  own.index.reset(roomFor(most, own.distinct), static_cast<int64_t>(most));
  int64_t *const inverse = roomFor(most, own.inverse);
  int64_t done = 0;
  for (const auto [index, list, count] : llvm::enumerate(lists_, own.counts)) {
    own.index.add(isWhole() ? list : chosen.slice(done, count), inverse + done);
    done += count;
    if (index == 0)
      own.hasRepeat = own.index.count() != count;
  }
}

bool RowMerge::join() {
  distinctCount_ = 0;
  for (Part &part : parts_)
    part.offset = std::exchange(distinctCount_, distinctCount_ + part.index.count());
  if (!isWhole())
    roomFor(distinctCount_, joined_);
  return std::ranges::none_of(parts_, &Part::hasRepeat);
}

void RowMerge::listIds(int64_t part) {
  if (const Part &own = parts_[part]; !isWhole())
    std::copy_n(own.distinct.data(), own.index.count(), joined_.data() + own.offset);
}

llvm::ArrayRef<int64_t> RowMerge::ids() const {
  if (lists_.size() == 1)
    return lists_.front();
  return llvm::ArrayRef(isWhole() ? parts_.front().distinct : joined_).take_front(distinctCount_);
}

void RowMerge::sum(int64_t part, llvm::ArrayRef<const float *> terms, int64_t width,
                   float *total) const {
  const Part &own = parts_[part];
  const simd::Rows rows{.data = total + own.offset * width, .width = width};
  const llvm::ArrayRef<int64_t> positions = own.positions, inverse = own.inverse;
  // The first list's rows are the first of the sum.
  int64_t done = own.counts.front();
  if (isWhole())
    std::copy_n(terms.front(), done * width, rows.data);
  else
    simd::gatherRows({.data = const_cast<float *>(terms.front()), .width = width},
                     positions.take_front(done), rows.data);
  std::fill(rows.data + done * width, rows.data + own.index.count() * width, 0.0F);
  for (const auto [term, count] : llvm::drop_begin(llvm::zip_equal(terms, own.counts))) {
    if (isWhole())
      simd::scatterAddRows(term, inverse.slice(done, count), rows);
    else
      simd::scatterAddRowsAt(positions.slice(done, count), term, inverse.slice(done, count), rows);
    done += count;
  }
}

} // namespace shardc::runtime::comm
