#include "runtime/data/alias_table.h"

#include "runtime/data/shuffle.h"

#include <numeric>

namespace shardc::runtime {

AliasTable::AliasTable(std::span<const double> weights) {
  for (int64_t index = 0; index < std::ssize(weights); ++index)
    if (weights[index] > 0)
      columns_.push_back({.own = index, .alias = index});
  const double mean =
      std::accumulate(weights.begin(), weights.end(), 0.0) / static_cast<double>(columns_.size());
  std::vector<Column *> under, over;
  for (Column &column : columns_) {
    column.ownShare = weights[column.own] / mean;
    (column.ownShare < 1 ? under : over).push_back(&column);
  }
  while (!under.empty() && !over.empty()) {
    Column &filled = *under.back(), &giver = *over.back();
    under.pop_back();
    filled.alias = giver.own;
    giver.ownShare -= 1 - filled.ownShare;
    if (giver.ownShare < 1) {
      over.pop_back();
      under.push_back(&giver);
    }
  }
}

int64_t AliasTable::draw(uint64_t first, uint64_t second) const {
  const Column &column = columns_[scaledBelow(first, columns_.size())];
  return static_cast<double>(second) * 0x1p-64 < column.ownShare ? column.own : column.alias;
}

} // namespace shardc::runtime
