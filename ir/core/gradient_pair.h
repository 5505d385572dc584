#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace shardc::ir {

/// A parameter and its gradient, as the builders of communication contexts see them.
struct GradientPair {
  std::string parameter, gradient;
  std::vector<int64_t> shape;
  bool isSparse = false;
  bool isDistributed = false; ///< A hashed table.
};

} // namespace shardc::ir
