#include "passes/fit_memory.h"

#include "ir/core/placement.h"
#include "ir/support/diagnostics.h"
#include "ir/support/enum_names.h"
#include "ir/support/text.h"
#include "passes/analysis/memory_cost.h"
#include "passes/analysis/placements.h"
#include "passes/pipeline.h"

#include <llvm/ADT/STLExtras.h>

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

static BytesByRole bytesOf(llvm::ArrayRef<TableChoice> tables) {
  BytesByRole bytes;
  for (const TableChoice &table : tables) {
    bytes.trainer += table.option().bytes.trainer;
    bytes.server += table.option().bytes.server;
  }
  return bytes;
}

static bool isWithin(BytesByRole bytes, BytesByRole limit) {
  return bytes.trainer <= limit.trainer && bytes.server <= limit.server;
}

namespace {

struct Trial {
  Trial(Module model, const PlacementFacts &facts)
      : tables(compileForEstimate(model, facts)),
        needed{.trainer = fullestOf(model, Role::Trainer).second,
               .server = fullestOf(model, Role::Server).second} {}

  std::vector<TableChoice> tables;
  BytesByRole needed;
};

} // namespace

/// Every placement of the few largest tables under which the tables alone fit, the fastest first.
static std::vector<std::map<std::string, size_t>> alternativesTo(std::vector<TableChoice> tables,
                                                                 BytesByRole limit) {
  constexpr size_t kMostCombinations = 729;
  std::ranges::sort(tables, std::greater(), [](const TableChoice &table) {
    const BytesByRole bytes = table.options.back().bytes;
    return std::pair(table.options.size() > 1 ? bytes.trainer + bytes.server : -1,
                     std::string_view(table.table));
  });
  size_t varied = 0, combinations = 1;
  while (varied < tables.size() && tables[varied].options.size() > 1 &&
         combinations * tables[varied].options.size() <= kMostCombinations)
    combinations *= tables[varied++].options.size();
  std::multimap<double, std::map<std::string, size_t>> byTime;
  for (size_t combination = 0; combination < combinations; ++combination) {
    std::map<std::string, size_t> forced;
    double seconds = 0;
    size_t digits = combination;
    for (TableChoice &table : llvm::MutableArrayRef(tables).take_front(varied)) {
      forced[table.table] = table.chosen = digits % table.options.size();
      digits /= table.options.size();
      seconds += table.option().seconds;
    }
    if (isWithin(bytesOf(tables), limit))
      byTime.emplace(seconds, std::move(forced));
  }
  const auto all = llvm::make_second_range(byTime);
  return {all.begin(), all.end()};
}

PlacementFacts factsThatFit(const Module &model, DistinctIdsByTable distinctIds,
                            BytesByRole limit) {
  constexpr size_t kMostAlternatives = 64;
  const Quiet quiet;
  PlacementFacts facts{.distinctIds = std::move(distinctIds), .budget = limit};
  Trial trial(model, facts);
  while (!isWithin(trial.needed, limit)) {
    const auto leftOn = [&](Role role) {
      const int64_t rest = trial.needed.of(role) - bytesOf(trial.tables).of(role);
      return std::min(facts.budget.of(role), limit.of(role) - std::max<int64_t>(rest, 0));
    };
    const BytesByRole left{.trainer = leftOn(Role::Trainer), .server = leftOn(Role::Server)};
    if (isWithin(facts.budget, left))
      break;
    facts.budget = left;
    trial = Trial(model, facts);
  }
  if (isWithin(trial.needed, limit))
    return facts;

  // The working memory depends on the placement, which a budget for the tables cannot express.
  const auto alternatives = alternativesTo(trial.tables, limit);
  for (const auto &forced : llvm::ArrayRef(alternatives).take_front(kMostAlternatives)) {
    PlacementFacts other = facts;
    other.forced = forced;
    if (isWithin(Trial(model, other).needed, limit))
      return other;
  }
  return facts;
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

static std::string adviceFor(const Module &plan, bool wasFitted) {
  std::string advice;
  if (!wasFitted)
    advice += plan.cluster.mode == Mode::Auto ? "compile the job again with this limit, "
                                              : "let --mode auto place the tables, ";
  if (plan.job && llvm::any_of(plan.job->tables,
                               [](const TableSpec &table) { return table.placement.has_value(); }))
    advice += "remove `placement` from the job, ";
  return fmt::format("{}add --trainers{} with memory of their own, raise --memory-per-role, or use "
                     "smaller tables or `rowwise_adagrad`",
                     advice, plan.cluster.allowsServers() ? " or --servers" : "");
}

void checkFitsMemory(const Module &plan, const MemoryLimit &limit, bool wasFitted) {
  for (const Role role : {Role::Trainer, Role::Server})
    if (const auto [process, bytes] = fullestOf(plan, role); bytes > limit.bytes.of(role))
      throw badInput(plan.job ? plan.job->path : plan.file,
                     "{}{} {} needs {}, which is more than the {} {}{}",
                     wasFitted ? "this fits under no placement that auto tried: in the last, " : "",
                     nameOf(role), process.index, byteSize(bytes), byteSize(limit.bytes.of(role)),
                     limit.source, describeLargestTables(plan))
          .fix(adviceFor(plan, wasFitted));
}

} // namespace shardc::passes
