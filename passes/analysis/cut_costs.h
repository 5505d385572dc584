#pragma once

#include "ir/core/module.h"

#include <llvm/ADT/STLFunctionalExtras.h>

#include <vector>

namespace shardc::passes {

/// The costs of a stage that holds one op and all that the op needs.
struct CutCosts {
  /// The elements of the stage's parameters, hashed tables aside.
  int64_t weights = 0;
  /// The values that later stages would need: the op's results, and any that bypass the op.
  int64_t crossingValues = 0, crossingBytes = 0;
};

using BytesOfType = llvm::function_ref<int64_t(const ir::Type &)>;

/// Gives the costs for each of the first `count` ops. A value that `isEverywhere` never crosses.
std::vector<CutCosts> cutCostsOf(const ir::Module &module, const ir::Program &model, size_t count,
                                 const std::vector<bool> &isEverywhere, BytesOfType bytesOf);

} // namespace shardc::passes
