#include "passes/analysis/plan_cost.h"

#include "passes/analysis/traffic.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace shardc::passes {

using namespace ir;

/// Beyond this size, a replica on every trainer is taken to cost more than any traffic it saves.
static constexpr int64_t kMostReplicatedBytes = int64_t{1} << 30;

PlanCost costOf(const Module &plan, const std::vector<int64_t> &distinctIds) {
  const std::vector<DistinctIdList> lists = idListsOf(plan, distinctIds);
  const StepTraffic traffic = trafficOf(plan, lists);
  PlanCost cost{.bytes = traffic.total(),
                .busiest = traffic.busiest(),
                .busiestBytes = traffic.loads.at(traffic.busiest()).total()};
  const RowsRead read = rowsRead(plan, lists);
  for (const Process process : processesOf(plan.cluster)) {
    const Footprint own = footprintOf(plan, read, process);
    Footprint &largest = cost.memory[process.role];
    if (std::pair(own.grows, own.total()) >= std::pair(largest.grows, largest.total()))
      largest = own;
  }
  return cost;
}

Recommendation recommendMode(std::vector<ModeCost> modes, const ModelSize &size) {
  using Reason = Recommendation::Reason;
  std::erase_if(modes, [](const ModeCost &mode) {
    return !mode.refusal.empty() || mode.cluster.isAsynchronous() ||
           mode.cluster.mode == Mode::Local;
  });
  const auto drop = [&](Mode mode) {
    return std::erase_if(modes, [&](const ModeCost &it) { return it.cluster.mode == mode; }) > 0;
  };
  const bool hasStages = drop(Mode::Staged);
  if (modes.empty())
    return {.mode = hasStages ? Mode::Staged : Mode::Local, .reason = Reason::NoDataParallelMode};
  if (hasStages && size.dense > kMostReplicatedBytes)
    return {.mode = Mode::Staged, .reason = Reason::DenseTooLargeToReplicate};

  const bool hasLargeTables = !size.growing.empty() || size.tables > kMostReplicatedBytes;
  const bool rejectsAllreduce = hasLargeTables && modes.size() > 1 && drop(Mode::Allreduce);
  // A tie goes to the mode with fewer processes.
  std::ranges::sort(modes, {}, [](const ModeCost &mode) {
    return std::tuple(mode.cost.busiestBytes, mode.cluster.servers, mode.cluster.mode);
  });
  return {.mode = modes.front().cluster.mode,
          .ranking = modes,
          .rejectsAllreduce = rejectsAllreduce,
          .rejectsStaged = hasStages};
}

} // namespace shardc::passes
