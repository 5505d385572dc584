#include "runtime/metrics/queries.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace shardc::runtime {

void GroupItems::add(Pair pair) {
  constexpr size_t kFewestPairsToSort = 1 << 16;
  pairs_.push_back(pair);
  if (pairs_.size() >= std::max(kFewestPairsToSort, 2 * sortedCount_))
    sort();
}

void GroupItems::sort() {
  std::ranges::sort(pairs_);
  pairs_.erase(llvm::unique(pairs_), pairs_.end());
  sortedCount_ = pairs_.size();
}

llvm::ArrayRef<GroupItems::Pair> GroupItems::of(uint64_t group) const {
  const auto range = std::ranges::equal_range(pairs_, group, {}, &Pair::group);
  return pairs().slice(range.begin() - pairs_.begin(), range.size());
}

/// A GPU may round a row by its place in the batch.
static bool areAlike(llvm::ArrayRef<float> one, llvm::ArrayRef<float> other) {
  constexpr double kTolerance = 1e-3;
  double distance = 0, size = 0;
  for (const auto [a, b] : llvm::zip_equal(one, other)) {
    distance += std::abs(a - b);
    size += std::abs(a);
  }
  return distance <= kTolerance * size;
}

void QueryCollector::addRow(uint64_t group, int64_t position, llvm::ArrayRef<float> vector) {
  const auto [entry, isNew] = indices_.try_emplace(group, list_.groups.size());
  if (isNew) {
    list_.groups.push_back(group);
    list_.rows.push_back(position);
    llvm::append_range(list_.vectors, vector);
    return;
  }
  const size_t query = entry->second;
  const auto own = llvm::MutableArrayRef(list_.vectors).slice(query * width_, width_);
  list_.hasDisagreement = list_.hasDisagreement || !areAlike(own, vector);
  if (position < list_.rows[query]) {
    list_.rows[query] = position;
    std::ranges::copy(vector, own.begin());
  }
}

void QueryCollector::add(const QueryList &list) {
  for (const auto [query, group, row] : llvm::enumerate(list.groups, list.rows))
    addRow(group, row, llvm::ArrayRef(list.vectors).slice(query * width_, width_));
  for (const GroupItems::Pair pair : list.rightItems)
    rightItems_.add(pair);
  list_.hasDisagreement = list_.hasDisagreement || list.hasDisagreement;
}

QueryList QueryCollector::all() && {
  rightItems_.sort();
  list_.rightItems = rightItems_.pairs();
  return std::move(list_);
}

std::vector<QueryList> QueryCollector::split(size_t parts) && {
  rightItems_.sort();
  std::vector<QueryList> lists(parts, {.hasDisagreement = list_.hasDisagreement});
  size_t dealt = 0;
  for (const auto [query, group] : llvm::enumerate(list_.groups)) {
    const llvm::ArrayRef<GroupItems::Pair> right = rightItems_.of(group);
    if (right.empty())
      continue;
    QueryList &list = lists[dealt++ % parts];
    list.groups.push_back(group);
    llvm::append_range(list.vectors, llvm::ArrayRef(list_.vectors).slice(query * width_, width_));
    llvm::append_range(list.rightItems, right);
  }
  return lists;
}

} // namespace shardc::runtime
