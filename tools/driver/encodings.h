#pragma once

#include "runtime/checkpoint/checkpoint.h"
#include "runtime/data/batch_reader.h"

namespace shardc::tools {

/// Throws if the plan would turn the dataset's cells into other numbers than those that the
/// checkpoint was trained on.
void checkSameEncoding(const ir::Module &plan, const runtime::Dataset &dataset,
                       const runtime::Checkpoint &checkpoint);

} // namespace shardc::tools
