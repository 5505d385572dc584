#include "runtime/data/statistics.h"

#include <string_view>

namespace shardc::runtime {

Statistics preferStored(const Statistics &stored, Statistics fresh) {
  for (const auto &[input, columns] : stored) {
    const auto [now, isOnlyStored] = fresh.try_emplace(input, columns);
    if (isOnlyStored)
      continue;
    std::map<std::string_view, const ColumnStatistics *> byName;
    for (const ColumnStatistics &column : columns)
      byName[column.column] = &column;
    for (ColumnStatistics &column : now->second)
      if (const auto found = byName.find(column.column); found != byName.end())
        column = *found->second;
  }
  return fresh;
}

} // namespace shardc::runtime
