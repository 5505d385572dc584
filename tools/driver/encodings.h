#pragma once

#include "runtime/checkpoint/checkpoint.h"
#include "runtime/data/batch_reader.h"

namespace shardc::tools {

/// Throws if the plan would turn the dataset's cells into other numbers than those that the
/// checkpoint was trained on.
void checkSameEncoding(const ir::Module &plan, const runtime::Dataset &dataset,
                       const runtime::Checkpoint &checkpoint);

/// Like `checkSameEncoding`, but for the weights that `--init-from` takes. An input may be new, may
/// gain columns at its end, and may change in any way if only new or fresh parameters read it.
void checkEncodingForWarmStart(const ir::Module &plan, const runtime::Dataset &dataset,
                               const runtime::Checkpoint &checkpoint);

} // namespace shardc::tools
