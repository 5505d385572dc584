#pragma once

#include "runtime/executor/kernel.h"
#include "runtime/kernels/common/formulas/dropout_draws.h"
#include "runtime/kernels/common/random_draws.h"

#include <llvm/Support/xxhash.h>

namespace shardc::runtime {

inline RandomDraws randomDrawsOf(const ir::OpView &op) {
  return {.seed = op.module.job ? op.module.job->train.seed : ir::TrainSpec().seed,
          .nameHash = llvm::xxh3_64bits(op.get<std::string>("name"))};
}

/// Drops nothing in a program that does not train.
inline DropoutDraws dropoutDrawsOf(const ir::OpView &op) {
  if (rowAccessOf(op.program) != RowAccess::Train)
    return {};
  const auto rate = op.get<double>("rate");
  const RandomDraws generator = randomDrawsOf(op);
  return {.seed = generator.seed,
          .nameHash = generator.nameHash,
          .threshold = static_cast<uint64_t>(rate * 0x1p32),
          .scale = rate < 1 ? static_cast<float>(1 / (1 - rate)) : 0};
}

} // namespace shardc::runtime
