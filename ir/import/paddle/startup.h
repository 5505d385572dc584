#pragma once

#include "ir/core/module.h"
#include "ir/import/paddle/program.h"

namespace shardc::ir::paddle {

/// Gives each parameter that `startup` writes its `initializer`, or its `initial` values where no
/// recipe describes them. Refuses an op that it cannot follow only if a parameter depends on it.
void applyStartup(Module &module, const Program &startup);

} // namespace shardc::ir::paddle
