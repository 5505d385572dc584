#pragma once

#include "runtime/metrics/results.h"
#include "runtime/roles/role_process.h"

namespace shardc::runtime {

/// Ranks all candidates for each query of the scored rows. All trainers call it, and trainer 0 gets
/// the result.
///
/// Each trainer runs the query tower on its own rows. Trainer 0 joins the rows into queries, and
/// partitions those. Each trainer then runs the item tower on all candidates, for its own queries.
std::vector<RetrievalResult> measureRetrieval(RoleProcess &process, const Dataset &scored,
                                              const Statistics &statistics);

} // namespace shardc::runtime
