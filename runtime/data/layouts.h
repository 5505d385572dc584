#pragma once

#include "runtime/data/dataset.h"

namespace shardc::runtime {

/// Finds the `kinds` and `layouts` of a dataset's pinned files. Throws if a file lacks a wanted
/// column, or is written in another way than the job says.
void readLayouts(Dataset &dataset);

} // namespace shardc::runtime
