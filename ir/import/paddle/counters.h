// `cvm` takes the first two columns of a table's rows as counts of shows and clicks. Paddle's
// servers add to those columns and optimize the others. A parameter here has one optimizer, so what
// training adds goes to a second table.
#pragma once

#include "ir/core/module.h"
#include "ir/import/paddle/graph.h"

namespace shardc::ir::paddle {

inline constexpr int64_t kCounters = 2;

inline std::string countersNameOf(const std::string &table) { return table + "@counters"; }

/// Adds a table of counters beside each trained table whose rows reach a needed `cvm`.
void addCounterTables(Module &module, const ForwardGraph &graph, const std::vector<bool> &needed);

} // namespace shardc::ir::paddle
