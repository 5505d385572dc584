#pragma once

#include <map>
#include <string>
#include <vector>

namespace shardc::runtime {

/// What `standardize` fitted for one column. A deviation of 0 marks a constant column.
struct ColumnStatistics {
  std::string column;
  double mean = 0;
  double deviation = 0;

  bool operator==(const ColumnStatistics &) const = default;
};

/// By the name of the input, with its columns in order.
using Statistics = std::map<std::string, std::vector<ColumnStatistics>>;

} // namespace shardc::runtime
