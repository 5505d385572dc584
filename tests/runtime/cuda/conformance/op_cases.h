#pragma once

#include "ir/core/module.h"
#include "tests/support/harness/program_runner.h"

#include <map>
#include <string>
#include <vector>

namespace shardc::test {

std::vector<std::string> opCaseNames();

/// A module with one step program, whose rows are `width` wide. It gives the case's result and the
/// gradients, or else updates its parameters.
ir::Module opCase(const std::string &name, int64_t width);

/// Every output at each step, then each parameter with its optimizer state.
using Observed = std::map<std::string, std::vector<float>>;

/// Runs a step for each count of rows, on seeded inputs, on the harness's device.
Observed observe(const ir::Module &module, const std::vector<int64_t> &rowCounts,
                 Tiles tiles = Tiles::Kept);

/// The first difference that is more than rounding, or "".
std::string differenceBetween(const Observed &expected, const Observed &actual);

} // namespace shardc::test
