#pragma once

#include "ir/core/module.h"

#include <string>

namespace shardc::tools {

/// A plan's step for Graphviz: a box of ops for each role, and a dashed arrow for each message.
std::string drawStep(const ir::Module &plan);

} // namespace shardc::tools
