#pragma once

#include <optional>
#include <string>
#include <vector>

namespace shardc::runtime {

/// The files that each pattern names, pattern by pattern, with `day_2` before `day_10`. A folder
/// stands for the data files in it and below it. The name of an existing file is never read as a
/// glob. Throws if a pattern matches nothing.
std::vector<std::string> expandPatterns(const std::vector<std::string> &patterns);

/// A column that a `key=value` folder gives to all rows of the files below it.
struct PartitionColumn {
  std::string name;
  /// Empty for a null.
  std::string value;
};

/// Those of a file, the innermost first.
std::vector<PartitionColumn> partitionColumnsOf(const std::string &path);

} // namespace shardc::runtime
