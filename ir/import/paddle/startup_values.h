#pragma once

#include "ir/core/module.h"
#include "ir/import/paddle/program.h"

#include <map>
#include <string>
#include <vector>

namespace shardc::ir::paddle {

/// What a startup program leaves in a variable: a recipe, or values, or else an obstacle.
struct StartupValue {
  Recipe recipe;
  std::vector<float> values;
  /// The first op on the way here that we cannot follow.
  const Node *obstacle = nullptr;
};

using StartupValues = std::map<std::string, StartupValue, std::less<>>;

/// Follows the ops that Paddle's initializers emit. A recipe is kept as one, so that a large table
/// costs nothing here. The result points into `startup`.
StartupValues evaluateStartup(const Program &startup);

} // namespace shardc::ir::paddle
