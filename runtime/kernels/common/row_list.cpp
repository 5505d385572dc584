#include "runtime/kernels/common/row_list.h"

#include "runtime/simd/rows.h"

namespace shardc::runtime {

int64_t RowList::costAt(int64_t floats) const {
  // Reading a row at random costs about as much as touching this many floats in order.
  constexpr int64_t kCostOfACacheMiss = 32;
  return size() * (floats + kCostOfACacheMiss);
}

void RowList::find(LoopPart::Range range) {
  table_->find(ids_.slice(range.begin, range.size()), indices_.data() + range.begin);
}

void RowList::locateAll(ThreadPool &pool, llvm::MutableArrayRef<RowList> lists, RowAccess access) {
  int64_t cost = 0;
  for (const RowList &list : lists)
    cost += list.table_->hashed() != nullptr ? list.costAt(0) : 0;
  splitLoops(pool, cost, [&](LoopPart part) {
    for (RowList &list : lists)
      if (list.table_->hashed() != nullptr)
        list.find(part.of(list.size()));
  });
  for (RowList &list : lists)
    if (list.table_->cache() != nullptr)
      list.table_->locate(list.ids_, access, list.indices_);
    else
      list.table_->settle(list.ids_, access, list.indices_.data());
}

llvm::ArrayRef<int64_t> RowList::indicesOf(LoopPart::Range range) {
  if (table_->hashed() == nullptr && table_->cache() == nullptr) {
    const llvm::ArrayRef<int64_t> ids = ids_.slice(range.begin, range.size());
    if (table_->slice().first == 0 && table_->slice().stride == 1 &&
        simd::areAllRows(ids, table_->rows()))
      return ids;
    find(range);
  }
  return llvm::ArrayRef(indices_).slice(range.begin, range.size());
}

void RowList::gather(LoopPart part, float *all) {
  const LoopPart::Range range = part.of(size());
  simd::gatherRows(
      {.data = table_->row(0), .width = table_->width(), .stride = table_->rowStride()},
      indicesOf(range), all + range.begin * table_->width());
}

} // namespace shardc::runtime
