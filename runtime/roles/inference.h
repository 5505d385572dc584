#pragma once

#include "runtime/metrics/results.h"
#include "runtime/net/keep_alive.h"
#include "runtime/roles/predictions.h"
#include "runtime/roles/role_process.h"

#include <llvm/ADT/STLFunctionalExtras.h>

#include <optional>

namespace shardc::runtime {

/// Runs the eval program over the whole dataset. All trainers call it, and trainer 0 gets the
/// result. `keepAlive` may be null if there is no other role.
std::optional<TestResult> evaluate(RoleProcess &process, const Dataset &dataset,
                                   const Statistics &statistics, KeepAlive *keepAlive = nullptr);

/// Runs the predict program in one process, and hands over each batch's outputs. Gives the number
/// of rows that it read, skipped ones included.
int64_t predict(RoleProcess &process, const Dataset &dataset, const Statistics &statistics,
                llvm::function_ref<void(const Predictions &)> take);

} // namespace shardc::runtime
