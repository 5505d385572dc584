#pragma once

#include "passes/analysis/plan_cost.h"

#include <vector>

namespace shardc::passes {

struct ModeComparison {
  /// The size of the clusters that were compared. A mode with no servers has only the trainers.
  int trainers = 0, servers = 0;
  ModelSize size;
  std::vector<ModeCost> modes;
  Recommendation recommendation;
};

/// Compiles a model with its job in each mode that suits it, at about the size of `cluster`, and
/// asks the cost model about each plan. `distinctIds` is as for `idListsOf`.
ModeComparison compareModes(const ir::Module &model, const ir::Cluster &cluster,
                            const std::vector<int64_t> &distinctIds,
                            std::optional<int64_t> memoryPerRole = {});

} // namespace shardc::passes
