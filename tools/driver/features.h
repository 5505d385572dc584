#pragma once

#include "ir/core/module.h"
#include "runtime/data/statistics.h"

#include <string>

namespace shardc::tools {

/// All that a server needs to make the program's inputs from raw rows. docs/guide/serving.md has
/// the fields.
std::string featuresJson(const ir::Module &plan, const ir::Program &program,
                         const runtime::Statistics &statistics, bool keepsOldEncoding);

} // namespace shardc::tools
