#pragma once

#include "ir/core/module.h"

#include <cstdint>

namespace shardc::ir {

/// Brings a module that was read from a file of `version` up to the current version. The module has
/// not been verified yet, so a step may rely on no name or index.
void migrate(Module &module, int64_t version);

} // namespace shardc::ir
