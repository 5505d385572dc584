#pragma once

#include "ir/core/program.h"

#include <vector>

namespace shardc::ir {

/// For each value, whether the host can compute it from the batch alone, whatever the step and the
/// role's state. An input worker can then do so ahead of the step.
std::vector<bool> earlyValues(const Program &program);

} // namespace shardc::ir
