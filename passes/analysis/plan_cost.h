#pragma once

#include "passes/analysis/memory_cost.h"

#include <map>
#include <vector>

namespace shardc::passes {

/// The figures by which plans for one job are compared.
struct PlanCost {
  /// The bytes that all processes send in a step.
  double bytes = 0;
  /// The process that sends and receives most, and its bytes in a step.
  Process busiest;
  double busiestBytes = 0;
  /// The largest footprint among each role's processes.
  std::map<ir::Role, Footprint> memory;
};
/// `distinctIds` is as for `idListsOf`.
PlanCost costOf(const ir::Module &plan, const std::vector<int64_t> &distinctIds);

struct ModeCost {
  ir::Cluster cluster;
  /// Why the job cannot run on this cluster, or an empty string.
  std::string refusal;
  PlanCost cost;
};

/// The best of the modes that give the result of `local`.
struct Recommendation {
  enum class Reason : uint8_t { LeastTraffic, NoDataParallelMode, DenseTooLargeToReplicate };

  ir::Mode mode = ir::Mode::Local;
  Reason reason = Reason::LeastTraffic;
  /// With `LeastTraffic`, the candidates by the bytes on their busiest link, the best first.
  std::vector<ModeCost> ranking;
  /// Whether `allreduce` was left out because the tables are too large to replicate.
  bool rejectsAllreduce = false;
  /// Whether `staged` was left out because the dense parameters fit on one trainer.
  bool rejectsStaged = false;
};
Recommendation recommendMode(std::vector<ModeCost> modes, const ModelSize &size);

} // namespace shardc::passes
