#pragma once

#include "runtime/data/dataset.h"

namespace shardc::runtime {

/// Gives an index to each file that lacks one, or to every `stride`th from `first` on. That reads a
/// Parquet file's footer, one column of an Arrow file, and all of a text file.
void indexFiles(Dataset &dataset, int first = 0, int stride = 1);

} // namespace shardc::runtime
