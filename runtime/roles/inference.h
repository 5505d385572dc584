#pragma once

#include "runtime/metrics/results.h"
#include "runtime/roles/role_process.h"

#include <llvm/ADT/STLFunctionalExtras.h>

#include <optional>

namespace shardc::runtime {

/// Runs the eval program over the whole dataset. All trainers call it, and trainer 0 gets the
/// result.
std::optional<TestResult> evaluate(RoleProcess &process, const Dataset &dataset,
                                   const Statistics &statistics);

/// Runs the predict program in one process, and hands over CSV in pieces: a header, then a line
/// with every output's values for each row.
void predict(RoleProcess &process, const Dataset &dataset, const Statistics &statistics,
             llvm::function_ref<void(std::string_view)> write);

} // namespace shardc::runtime
