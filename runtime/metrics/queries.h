#pragma once

#include "ir/support/packing.h"

#include <llvm/ADT/ArrayRef.h>

#include <unordered_map>
#include <vector>

namespace shardc {
namespace runtime {

/// A set of pairs of a query's group and an item's key. Its memory follows the distinct pairs.
class GroupItems {
public:
  struct Pair {
    uint64_t group = 0, key = 0;

    friend auto operator<=>(const Pair &, const Pair &) = default;
  };

  void add(Pair pair);
  /// Call it after the last `add`, and before any of the calls below.
  void sort();
  llvm::ArrayRef<Pair> pairs() const { return pairs_; }
  llvm::ArrayRef<Pair> of(uint64_t group) const;

private:
  std::vector<Pair> pairs_;
  size_t sortedCount_ = 0;
};

/// Queries as they travel between trainers.
struct QueryList {
  std::vector<uint64_t> groups;
  /// The position of the row that gave each its vector.
  std::vector<int64_t> rows;
  /// End to end.
  std::vector<float> vectors;
  std::vector<GroupItems::Pair> rightItems;
  /// Whether some group's rows gave different vectors.
  bool hasDisagreement = false;
};

/// Joins scored rows into queries. A query has the vector of its group's first row.
class QueryCollector {
public:
  explicit QueryCollector(size_t width) : width_(width) {}

  void addRow(uint64_t group, int64_t position, llvm::ArrayRef<float> vector);
  void addRightItem(GroupItems::Pair pair) { rightItems_.add(pair); }
  void add(const QueryList &list);

  QueryList all() &&;
  /// Partitions the queries that have a right item evenly.
  std::vector<QueryList> split(size_t parts) &&;

private:
  size_t width_;
  QueryList list_;
  GroupItems rightItems_;
  std::unordered_map<uint64_t, size_t> indices_;
};

} // namespace runtime

SHARDC_PACKED_FIELDS(runtime::QueryList, groups, rows, vectors, rightItems, hasDisagreement);

} // namespace shardc
