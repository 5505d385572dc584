#pragma once

#include "ir/support/json.h"
#include "passes/compare_modes.h"

#include <string>

namespace shardc::tools {

/// A table of the modes' costs, and the recommendation with its reasons.
std::string describeModes(const passes::ModeComparison &comparison);
/// Adds the attributes `modes` and `recommended`.
void writeModes(llvm::json::OStream &json, const passes::ModeComparison &comparison);

} // namespace shardc::tools
