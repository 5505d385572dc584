#include "ir/core/op_def.h"
#include "ir/core/placement.h"
#include "ir/support/diagnostics.h"
#include "ir/support/enum_names.h"
#include "ir/support/json.h"
#include "passes/analysis/memory_cost.h"
#include "passes/analysis/placements.h"
#include "passes/analysis/traffic.h"
#include "passes/needs.h"
#include "tools/cli/commands.h"
#include "tools/cli/console.h"
#include "tools/cli/explain/choices.h"
#include "tools/cli/explain/cut_points.h"
#include "tools/cli/explain/dot.h"
#include "tools/cli/explain/mode_table.h"
#include "tools/driver/cluster.h"
#include "tools/driver/load.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <malloc.h>

#include <cmath>

namespace shardc::tools {

using namespace ir;
using passes::DistinctIdList;
using passes::Process;
using passes::StepTraffic;
using Table = std::vector<std::vector<std::string>>;

/// "server 1", "servers 0-3"
static std::string rangeOf(Role role, int first, int last) {
  return first == last ? fmt::format("{} {}", nameOf(role), first)
                       : fmt::format("{}s {}-{}", nameOf(role), first, last);
}

static std::string serversOf(const Module &plan, const ServedParameters &served,
                             const Parameter &parameter) {
  std::vector<int> holders;
  for (int server = 0; server < plan.cluster.servers; ++server)
    if (parameter.isHashed || served.sliceOn(parameter.name, server).count > 0)
      holders.push_back(server);
  const bool isRange = holders.back() - holders.front() + 1 == std::ssize(holders);
  return isRange ? rangeOf(Role::Server, holders.front(), holders.back())
                 : fmt::format("servers {}", fmt::join(holders, ", "));
}

/// For each parameter, the trainers that hold it, whole or as a cache.
static llvm::StringMap<std::string> trainersHolding(const Module &plan) {
  llvm::StringMap<std::string> trainers;
  const bool isStaged = plan.cluster.mode == Mode::Staged;
  const int last = plan.cluster.trainers - 1;
  for (int rank = 0; rank <= (isStaged ? last : 0); ++rank)
    for (const std::string &name : parametersHeldBy(plan, Role::Trainer, rank))
      trainers.try_emplace(name, rangeOf(Role::Trainer, rank, isStaged ? rank : last));
  return trainers;
}

static std::string holdersOf(const Module &plan, const ServedParameters &served,
                             const Parameter &parameter, const std::string &trainers) {
  if (!served.contains(parameter.name))
    return trainers;
  const bool isCopied = !trainers.empty() && !served.isOnlyCached(Role::Trainer, parameter);
  return serversOf(plan, served, parameter) + (isCopied ? " and " + trainers : "");
}

static llvm::StringMap<const Op *> updatesByParameter(const Module &plan) {
  llvm::StringMap<const Op *> updates;
  for (const Program &program : plan.programs)
    for (const Op &op : program.ops)
      if (op.def->effect == Effect::UpdatesParameters)
        for (const std::string &name : op.get<Strings>("parameters"))
          updates.try_emplace(name, &op);
  return updates;
}

static std::string optimizerOf(const Parameter &parameter, const Op *update) {
  if (update == nullptr)
    return parameter.frozen ? "frozen" : "no gradient";
  return update->def->findAttribute("lr") == nullptr
             ? std::string(update->name())
             : fmt::format("{}, lr {}", update->name(), update->get<double>("lr"));
}

static std::string shapeOf(const Parameter &parameter) {
  Shape shape = parameter.shape;
  if (parameter.isHashed)
    shape.front() = Dim(1, "any");
  return toString(shape);
}

static std::string kindOf(const Parameter &parameter) {
  if (parameter.isHashed)
    return "hashed table";
  return parameter.isTable ? "table" : "dense";
}

static std::string placementOf(const Module &plan, const passes::Placements &placements,
                               const Parameter &parameter) {
  if (plan.cluster.mode == Mode::Staged)
    return "stage";
  return plan.cluster.mode == Mode::Local ? "local"
                                          : std::string(nameOf(placements.of(parameter.name)));
}

static Table parameterTable(const Module &plan) {
  Table rows{{"name", "shape", "kind", "placement", "update", "held by"}};
  const ServedParameters served(plan);
  const passes::Placements placements(plan);
  const llvm::StringMap<const Op *> updates = updatesByParameter(plan);
  const llvm::StringMap<std::string> trainers = trainersHolding(plan);
  for (const Parameter &parameter : plan.parameters)
    rows.push_back({parameter.name, shapeOf(parameter), kindOf(parameter),
                    placementOf(plan, placements, parameter),
                    optimizerOf(parameter, updates.lookup(parameter.name)),
                    holdersOf(plan, served, parameter, trainers.lookup(parameter.name))});
  return rows;
}

static Table contextTable(const Module &plan) {
  Table rows{{"name", "direction", "kind", "sections"}};
  for (const CommContext &context : plan.contexts) {
    const auto [least, most] = std::ranges::minmax(context.sections, {}, &Section::size);
    const std::string each =
        counted(most.size, context.kind == ContextKind::Sparse ? "row" : "value");
    const bool isHashed =
        context.kind == ContextKind::Sparse && plan.parameter(context.parameters.front()).isHashed;
    rows.push_back(
        {context.name, std::string(nameOf(context.direction)), std::string(nameOf(context.kind)),
         isHashed ? fmt::format("{}, by the hash of the id", context.sections.size())
                  : fmt::format("{} of {}{}", context.sections.size(),
                                least.size == most.size ? "" : fmt::format("{} to ", least.size),
                                each)});
  }
  return rows;
}

/// A row for each run of processes whose cells are alike.
static Table byProcess(const Module &plan, Strings heading,
                       llvm::function_ref<Strings(Process)> cellsOf) {
  Table rows{std::move(heading)};
  for (const Role role : {Role::Trainer, Role::Server}) {
    Strings previous;
    for (int index = 0, first = 0; index < plan.cluster.count(role); ++index) {
      const Strings cells = cellsOf({.role = role, .index = index});
      if (cells != std::exchange(previous, cells)) {
        first = index;
        llvm::append_range(rows.emplace_back(1), cells);
      }
      rows.back().front() = rangeOf(role, first, index);
    }
  }
  return rows;
}

static Table memoryTable(const Module &plan, const std::vector<DistinctIdList> &lists) {
  const passes::RowsRead read = passes::rowsRead(plan, lists);
  Table rows = byProcess(plan, {"each of", "weights and state", "index", "working memory", "total"},
                         [&](Process process) {
                           const passes::Footprint memory =
                               passes::footprintOf(plan, read, process);
                           return Strings{byteSize(memory.held), byteSize(memory.index),
                                          byteSize(memory.arena), byteSize(memory.total())};
                         });
  constexpr int kIndexColumn = 2;
  if (llvm::none_of(plan.parameters, [](const Parameter &table) { return table.isHashed; }))
    for (Strings &row : rows)
      row.erase(row.begin() + kIndexColumn);
  return rows;
}

/// A hashed table with no limit has no size until it has seen the data.
static std::string hashedMemory(const Module &plan) {
  std::string text;
  for (const Parameter &table : plan.parameters) {
    if (!table.isHashed || table.maxRows > 0)
      continue;
    const passes::TableGrowth growth = passes::growthOf(table);
    text += fmt::format("  and for each new row of the hashed table {}: {} of weights and state, "
                        "and about {} of index",
                        table.name, byteSize(growth.heldPerRow), byteSize(growth.indexPerRow));
    if (growth.counters > 0)
      text += fmt::format("; and up to {} for admission counters", byteSize(growth.counters));
    text += "\n";
  }
  return text;
}

static std::string describeIds(const std::vector<DistinctIdList> &lists, bool areGiven) {
  Table rows{{"tables", "ids"}};
  for (const DistinctIdList &list : lists)
    rows.push_back({fmt::format("{}", fmt::join(list.tables, ", ")), std::to_string(list.count)});
  return fmt::format("distinct ids in a local batch{}\n{}",
                     areGiven ? "" : ", if none repeats; --distinct-ids sets them",
                     formatTable(rows));
}

static Strings sizesWithTotal(double first, double second) {
  return {byteSize(std::llround(first)), byteSize(std::llround(second)),
          byteSize(std::llround(first + second))};
}

static std::string describeTraffic(const Module &plan, const StepTraffic &traffic) {
  if (traffic.total() == 0)
    return "bytes per step: none, since nothing leaves the process\n";
  Table flows{{"", "dense", "rows and ids", "total"}};
  for (const StepTraffic::Flow &flow : traffic.flows)
    llvm::append_range(flows.emplace_back(1, flow.name), sizesWithTotal(flow.dense, flow.rows));
  const Table loads =
      byProcess(plan, {"each of", "sends", "receives", "total"}, [&](Process process) {
        return sizesWithTotal(traffic.loads.at(process).sent, traffic.loads.at(process).received);
      });
  return fmt::format("bytes per {}{}\n{}\nlinks, which carry {} bytes per step in all\n{}",
                     plan.cluster.geoSteps > 0 ? "exchange" : "step",
                     plan.cluster.mode == Mode::Staged ? "" : ", for each trainer",
                     formatTable(flows), std::llround(traffic.total()), formatTable(loads));
}

static std::string describe(const Module &plan, const std::vector<int64_t> &distinctIds) {
  const std::vector<DistinctIdList> lists = passes::idListsOf(plan, distinctIds);
  std::string text =
      fmt::format("{}; batches of {}\n\nparameters\n{}", describeCluster(plan.cluster),
                  passes::needJob(plan).train.batch, formatTable(parameterTable(plan)));
  if (!plan.contexts.empty())
    text += "\ncontexts\n" + formatTable(contextTable(plan));
  text += "\nmemory\n" + formatTable(memoryTable(plan, lists)) + hashedMemory(plan);
  if (!lists.empty())
    text += "\n" + describeIds(lists, !distinctIds.empty());
  return text + "\n" + describeTraffic(plan, passes::trafficOf(plan, lists));
}

static void writeProcesses(llvm::json::OStream &json, const Module &plan,
                           const std::vector<DistinctIdList> &lists) {
  const passes::RowsRead read = passes::rowsRead(plan, lists);
  StepTraffic traffic = passes::trafficOf(plan, lists);
  for (const Role role : {Role::Trainer, Role::Server})
    for (int index = 0; index < plan.cluster.count(role); ++index)
      json.object([&] {
        const Process process{.role = role, .index = index};
        const passes::Footprint memory = passes::footprintOf(plan, read, process);
        json.attribute("process", rangeOf(role, index, index));
        json.attribute("memory", memory.total());
        json.attribute("grows", memory.grows);
        json.attribute("sends", std::llround(traffic.loads[process].sent));
        json.attribute("receives", std::llround(traffic.loads[process].received));
      });
}

static void writeCosts(llvm::json::OStream &json, const Module &plan,
                       const std::vector<int64_t> &distinctIds) {
  const Table parameters = parameterTable(plan);
  json.attributeArray("parameters", [&] {
    for (const Strings &row : llvm::drop_begin(parameters))
      json.object([&] {
        for (const auto [heading, cell] : llvm::zip(parameters.front(), row))
          json.attribute(heading, jsonText(cell));
      });
  });
  json.attributeArray("processes",
                      [&] { writeProcesses(json, plan, passes::idListsOf(plan, distinctIds)); });
}

void explainCommand(const Source &source, const ClusterOptions &cluster,
                    const ExplainFlags &flags) {
  // A plan is made and freed for each mode. Fast bins would scatter the next one over the heap.
  ::mallopt(M_MXFAST, 0);
  const Planned planned = loadPlanned(source, cluster, {.distinctIds = flags.distinctIds});
  const Module &plan = planned.plan;
  // A plan that was written by hand may have no model.
  const bool hasModel = plan.findProgram(Role::Model, phase::kForward) != nullptr;
  const auto compareModes = [&] {
    const Quiet quiet;
    return passes::compareModes(loadJob(source), plan.cluster, flags.distinctIds,
                                cluster.memoryPerRole);
  };
  if (flags.json) {
    printResult(jsonObject([&](llvm::json::OStream &json) {
      writeCosts(json, plan, flags.distinctIds);
      if (!planned.choices.empty())
        writeChoices(json, planned);
      if (hasModel)
        writeModes(json, compareModes());
    }));
    return;
  }
  printResult(flags.dot ? drawStep(plan) : describe(plan, flags.distinctIds));
  if (!flags.dot && !planned.choices.empty())
    printResult("\n" + describeChoices(planned));
  if (flags.dot || !hasModel)
    return;
  const Quiet quiet;
  printResult("\n" + describeCutPoints(plan));
  printResult("\n" + describeModes(compareModes()));
}

} // namespace shardc::tools
