#pragma once

#include "runtime/executor/kernel.h"

#include <vector>

namespace shardc::runtime {

/// For each operand of a `sum_squares`, the table that an update in the same program applies it to,
/// if that table may drop some rows' gradients; else null. For any device.
std::vector<const Shard *> tablesThatDropRows(const ir::OpView &squares, const KernelState &state);

} // namespace shardc::runtime
