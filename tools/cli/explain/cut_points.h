#pragma once

#include "ir/core/module.h"

#include <string>

namespace shardc::tools {

/// A table of the values that a stage may name.
std::string describeCutPoints(const ir::Module &plan);

} // namespace shardc::tools
