#pragma once

#include "runtime/data/dataset.h"

namespace shardc::runtime {

/// Reads the top of each `multislot` or `slots` file, and gives a layout for each with only its
/// first line set. Throws if a file is written in another way than the job says.
std::vector<CsvLayout> readSlotLayouts(const Dataset &dataset);

} // namespace shardc::runtime
