#include "passes/fit_memory.h"

#include "ir/core/placement.h"
#include "ir/support/diagnostics.h"
#include "ir/support/enum_names.h"
#include "ir/support/text.h"
#include "passes/analysis/memory_cost.h"
#include "passes/analysis/placements.h"
#include "passes/pipeline.h"

#include <algorithm>

namespace shardc::passes {

using namespace ir;

/// The process of a role that needs the most memory, and that memory.
static std::pair<Process, int64_t> fullestOf(const Module &plan, Role role) {
  const RowsRead read = rowsRead(plan, idListsOf(plan, {}));
  std::pair<Process, int64_t> fullest{{.role = role}, 0};
  for (int index = 0; index < plan.cluster.count(role); ++index) {
    const Process process{.role = role, .index = index};
    if (const int64_t bytes = footprintOf(plan, read, process).total(); bytes > fullest.second)
      fullest = {process, bytes};
  }
  return fullest;
}

BytesByRole budgetForTables(const Module &model, const DistinctIdsByTable &distinctIds,
                            BytesByRole limit) {
  const Quiet quiet;
  PlacementFacts facts{.distinctIds = distinctIds, .budget = limit};
  while (true) {
    Module plan = model;
    BytesByRole tables;
    for (const TableChoice &choice : compileForEstimate(plan, facts)) {
      tables.trainer += choice.option().bytes.trainer;
      tables.server += choice.option().bytes.server;
    }
    const auto leftOn = [&](Role role) {
      const int64_t rest = std::max<int64_t>(fullestOf(plan, role).second - tables.of(role), 0);
      return limit.of(role) - rest;
    };
    const BytesByRole left{.trainer = leftOn(Role::Trainer), .server = leftOn(Role::Server)};
    const bool fits = tables.trainer <= left.trainer && tables.server <= left.server;
    if (fits || (left.trainer >= facts.budget.trainer && left.server >= facts.budget.server))
      return facts.budget;
    facts.budget = {.trainer = std::min(facts.budget.trainer, left.trainer),
                    .server = std::min(facts.budget.server, left.server)};
  }
}

static std::string describeLargestTables(const Module &plan) {
  constexpr size_t kMostShown = 3;
  const Placements placements(plan);
  std::vector<std::pair<int64_t, std::string>> tables;
  for (const Parameter &table : plan.parameters)
    if (table.isTable)
      tables.emplace_back(footprintOfPartition(table, 0, 1).total(), table.name);
  std::ranges::sort(tables, std::greater());
  std::string text;
  for (const auto &[bytes, name] : llvm::ArrayRef(tables).take_front(kMostShown))
    text += fmt::format("; '{}' takes {} with its optimizer state{}", name, byteSize(bytes),
                        plan.cluster.mode == Mode::Local
                            ? ""
                            : fmt::format(", placed as {}", nameOf(placements.of(name))));
  return text;
}

void checkFitsMemory(const Module &plan, const MemoryLimit &limit) {
  const bool hasChosen = plan.cluster.mode == Mode::Auto;
  for (const Role role : {Role::Trainer, Role::Server})
    if (const auto [process, bytes] = fullestOf(plan, role); bytes > limit.bytes.of(role))
      throw badInput(plan.file, "{}{} {} needs {}, which is more than the {} {}{}",
                     hasChosen ? "this fits under no placement: at best, " : "", nameOf(role),
                     process.index, byteSize(bytes), byteSize(limit.bytes.of(role)), limit.source,
                     describeLargestTables(plan))
          .fix(fmt::format("{}add --trainers or --servers with memory of their own, raise "
                           "--memory-per-role, or use smaller tables or `rowwise_adagrad`",
                           hasChosen ? "" : "give --mode auto, "));
}

} // namespace shardc::passes
