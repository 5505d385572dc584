#pragma once

#include "runtime/data/dataset.h"
#include "runtime/data/statistics.h"

namespace shardc::runtime {

/// Whether `stored` has every column that the dataset standardizes.
bool coversFeeds(const Statistics &stored, const Dataset &dataset);

/// The `stored` statistics, and for any other standardized column those of 100,000 rows from all
/// over the dataset. Reads nothing if there is no such column.
Statistics fitStatistics(const Dataset &dataset, const Statistics &stored = {});

/// Statistics that change no value.
Statistics neutralStatistics(const Dataset &dataset);

} // namespace shardc::runtime
