#pragma once

#include "ir/core/gradient_pair.h"
#include "ir/import/paddle/program.h"

#include <string>
#include <vector>

namespace shardc::ir::paddle {

/// The persistable floats that the forward ops read, in name order: no optimizer state, learning
/// rates, counters or running statistics. `data_norm`'s three sums count, since they have
/// gradients.
std::vector<std::string> parameterNames(const Program &program);

/// The pairs that Paddle's builders find, in the order of the optimizer's ops. A program with no
/// optimizer has a pair for each parameter. As in those builders, a pair is sparse where a lookup
/// has `remote_prefetch`, whatever its `is_sparse`.
std::vector<GradientPair> pairsOf(const Program &program);

} // namespace shardc::ir::paddle
