#pragma once

#include "ir/core/module.h"
#include "runtime/data/statistics.h"

#include <string>

namespace shardc::tools {

/// All that a server needs to make the program's inputs from raw rows. docs/serving.md has the
/// fields.
std::string featuresJson(const ir::Job &job, const ir::Program &program,
                         const runtime::Statistics &statistics);

} // namespace shardc::tools
