#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace shardc::runtime {

/// Draws an index in proportion to its weight, in constant time, by Walker's alias method.
class AliasTable {
public:
  /// Some weight must be above 0.
  explicit AliasTable(std::span<const double> weights);

  /// Takes two uniformly random words.
  int64_t draw(uint64_t first, uint64_t second) const;

private:
  struct Column {
    double ownShare = 1;
    int64_t own = 0, alias = 0;
  };

  /// An index of weight 0 has none, so that no rounding can draw it.
  std::vector<Column> columns_;
};

} // namespace shardc::runtime
