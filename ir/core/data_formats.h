#pragma once

#include "ir/core/job.h"

#include <algorithm>
#include <string_view>

/// The columns of the formats whose files do not name them.
namespace shardc::ir {

namespace libsvm {
inline constexpr std::string_view kLabel = "label", kQuery = "qid";
/// A row's features as a dense vector, and as two lists.
inline constexpr std::string_view kFeatures = "features", kIndices = "indices", kValues = "values";
inline constexpr std::array kColumns{kLabel, kQuery, kFeatures, kIndices, kValues};
} // namespace libsvm

namespace criteo {
/// A row is a label, then the counts, then the ids.
inline constexpr int kCounts = 13, kIds = 26, kFields = 1 + kCounts + kIds;

inline std::vector<std::string> defaultColumns() {
  std::vector<std::string> names{"label"};
  for (int field = 1; field < kFields; ++field)
    names.push_back(std::string(field <= kCounts ? "I" : "C")
                        .append(std::to_string(field <= kCounts ? field : field - kCounts)));
  return names;
}
} // namespace criteo

/// Whether a row is a fixed list of delimited fields, and not named or counted slots.
constexpr bool hasFields(DataFormat format) {
  return format == DataFormat::Csv || format == DataFormat::Criteo;
}

/// Whether the job names each input's columns, and a column holds one value unless it is a list.
constexpr bool isTabular(DataFormat format) {
  return format == DataFormat::Csv || format == DataFormat::Jsonl;
}

/// Whether a row is words between spaces, of which any number may belong to one slot.
constexpr bool hasSlots(DataFormat format) { return !hasFields(format) && !isTabular(format); }

/// The column that an input reads if the job gives it no `columns`. A tabular job always gives
/// them.
inline std::string defaultColumn(DataFormat format, const std::string &input) {
  const bool isColumn =
      format != DataFormat::Libsvm || std::ranges::count(libsvm::kColumns, input) > 0;
  return isColumn ? input : std::string(libsvm::kFeatures);
}

} // namespace shardc::ir
