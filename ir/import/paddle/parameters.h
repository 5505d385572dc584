#pragma once

#include "ir/core/module.h"
#include "ir/import/paddle/gradients.h"
#include "ir/import/paddle/graph.h"

namespace shardc::ir::paddle {

/// Adds the program's parameters, and as frozen ones any other persistable variable that the
/// needed nodes read.
void addParameters(Module &module, const ForwardGraph &graph, const std::vector<bool> &needed,
                   const GradientReach &gradients);

} // namespace shardc::ir::paddle
