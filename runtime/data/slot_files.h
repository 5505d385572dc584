#pragma once

#include "runtime/data/dataset.h"

namespace shardc::runtime {

/// Reads the top of a file of slots, and gives a layout with only its first line set. Throws if the
/// file is written in another way than the job says.
CsvLayout readSlotLayout(const Dataset &dataset, size_t file);

} // namespace shardc::runtime
