#pragma once

#include "passes/compare_modes.h"

#include <string>

namespace shardc::tools {

/// A table of the modes' costs, and the recommendation with its reasons.
std::string describeModes(const passes::ModeComparison &comparison);

} // namespace shardc::tools
