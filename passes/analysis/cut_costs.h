#pragma once

#include "ir/core/module.h"

#include <llvm/ADT/STLFunctionalExtras.h>

#include <vector>

namespace shardc::passes {

/// Of a stage that holds an op and all that the op needs.
struct CutCosts {
  /// The elements of its parameters, hashed tables aside.
  int64_t weights = 0;
  /// Its values that later stages would need: the op's own, and any that go round it.
  int64_t crossingValues = 0, crossingBytes = 0;
};

using BytesOfType = llvm::function_ref<int64_t(const ir::Type &)>;

/// For each of the first `count` ops. A value that `isEverywhere` never crosses.
std::vector<CutCosts> cutCostsOf(const ir::Module &module, const ir::Program &model, size_t count,
                                 const std::vector<bool> &isEverywhere, BytesOfType bytesOf);

} // namespace shardc::passes
