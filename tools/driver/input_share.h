#pragma once

#include "ir/core/module.h"

namespace shardc::tools {

/// Roughly the fraction of a trainer's work that goes into reading its examples, or 0 if the plan
/// does not train. It follows from the shapes alone, and not from the servers.
double inputShareOf(const ir::Module &plan);

} // namespace shardc::tools
