#include "ir/core/placement.h"
#include "ir/ops/communication.h"
#include "ir/support/enum_names.h"
#include "runtime/roles/role_process.h"
#include "tools/commands/commands.h"
#include "tools/commands/console.h"
#include "tools/commands/dot.h"
#include "tools/commands/load.h"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>

namespace shardc::tools {

using namespace ir;
using Table = std::vector<std::vector<std::string>>;

/// "server 1", "servers 0-3"
static std::string rangeOf(Role role, int first, int last) {
  return first == last ? fmt::format("{} {}", nameOf(role), first)
                       : fmt::format("{}s {}-{}", nameOf(role), first, last);
}

static bool holds(const Module &plan, Role role, const Parameter &parameter) {
  return llvm::any_of(runtime::programOf(plan, role, phase::kStartup).ops, [&](const Op &op) {
    return op.def->effect == Effect::Initializes &&
           llvm::is_contained(op.get<Strings>("parameters"), parameter.name);
  });
}

static std::string serversOf(const Module &plan, const Parameter &parameter) {
  std::vector<int> holders;
  for (int server = 0; server < plan.cluster.servers; ++server)
    if (parameter.isHashed || pieceOn(plan, parameter.name, server).count > 0)
      holders.push_back(server);
  const bool isRange = holders.back() - holders.front() + 1 == std::ssize(holders);
  return isRange ? rangeOf(Role::Server, holders.front(), holders.back())
                 : fmt::format("servers {}", fmt::join(holders, ", "));
}

static std::string holdersOf(const Module &plan, const Parameter &parameter) {
  std::string trainers = rangeOf(Role::Trainer, 0, plan.cluster.trainers - 1);
  if (servingContext(plan, parameter.name) == nullptr)
    return trainers;
  return serversOf(plan, parameter) +
         (holds(plan, Role::Trainer, parameter) ? " and " + trainers : "");
}

static std::string ruleOf(const Module &plan, const Parameter &parameter) {
  for (const Program &program : plan.programs)
    for (const Op &op : program.ops)
      if (op.def->effect == Effect::UpdatesParameters &&
          llvm::is_contained(op.get<Strings>("parameters"), parameter.name))
        return fmt::format("{}, lr {}", op.name(), op.get<double>("lr"));
  return parameter.frozen ? "frozen" : "no gradient";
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

static Table parameterTable(const Module &plan) {
  Table rows{{"name", "shape", "kind", "update", "held by"}};
  for (const Parameter &parameter : plan.parameters)
    rows.push_back({parameter.name, shapeOf(parameter), kindOf(parameter), ruleOf(plan, parameter),
                    holdersOf(plan, parameter)});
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

static std::vector<std::string> memoryOf(const Module &plan, Role role, int index) {
  int64_t held = 0, arena = 0;
  for (const Parameter &parameter : plan.parameters)
    if (!parameter.isHashed && holds(plan, role, parameter))
      held += runtime::Shard::bytesFor(parameter, role == Role::Server
                                                      ? pieceOn(plan, parameter.name, index)
                                                      : wholePiece(parameter));
  for (const Program &program : plan.programs)
    if (program.role == role)
      arena = std::accumulate(program.buffers.begin(), program.buffers.end(), arena);
  return {byteSize(held), byteSize(arena), byteSize(held + arena)};
}

static Table memoryTable(const Module &plan) {
  Table rows{{"each of", "weights and state", "working memory", "total"}};
  for (const Role role : {Role::Trainer, Role::Server}) {
    std::vector<std::string> previous;
    for (int index = 0, first = 0; index < plan.cluster.count(role); ++index) {
      const std::vector<std::string> sizes = memoryOf(plan, role, index);
      if (sizes != std::exchange(previous, sizes)) {
        first = index;
        llvm::append_range(rows.emplace_back(1), sizes);
      }
      rows.back().front() = rangeOf(role, first, index);
    }
  }
  return rows;
}

/// A hashed table has no size until it has seen the data.
static std::string hashedMemory(const Module &plan) {
  std::string text;
  for (const Parameter &table : plan.parameters)
    if (table.isHashed)
      text += fmt::format("  and for each row of the hashed table {}: {} of weights and state, and "
                          "15 to 30 B of index\n",
                          table.name, byteSize(runtime::Shard::bytesFor(table, {.count = 1})));
  return text;
}

/// One row for a pull or a push, whose values are the op's results or operands.
static std::vector<std::string> trafficOf(const OpView &op, Direction direction) {
  const Values &values = direction == Direction::Send ? op.op.operands : op.op.results;
  int64_t dense = 0, rows = 0;
  std::map<int, int64_t> idCounts;
  for (const auto [item, value] : llvm::zip(cargoOf(op, direction), values)) {
    const Type &type = op.program.typeOf(value);
    if (item.idSet == kNoIdSet) {
      dense += op.module.boundBytes(type);
      continue;
    }
    const int64_t height = item.parameter->isHashed ? kMaxElements : item.parameter->rows();
    idCounts[item.idSet] = std::min(op.module.bound(type.shape.front()), height);
    rows += idCounts[item.idSet] * item.parameter->width() * sizeOf(type.dtype);
  }
  for (const auto &[set, count] : idCounts)
    rows += count * sizeOf(DType::I64);
  return {direction == Direction::Send ? "push" : "pull", byteSize(dense), byteSize(rows),
          byteSize(dense + rows)};
}

static Table trafficTable(const Module &plan) {
  Table rows{{"", "dense", "rows and ids, at most", "total, at most"}};
  const Program &step = runtime::programOf(
      plan, Role::Trainer, plan.cluster.geoSteps > 0 ? phase::kExchange : phase::kStep);
  for (const Op &op : step.ops)
    if (op.is("pull_wait") || op.is("await_changes") || op.is("push") || op.is("push_queued"))
      rows.push_back(trafficOf({.module = plan, .program = step, .op = op},
                               op.results.empty() ? Direction::Send : Direction::Receive));
  return rows;
}

static std::string describe(const Module &plan) {
  std::string text =
      fmt::format("{}; batches of {}\n\nparameters\n{}", describeCluster(plan.cluster),
                  runtime::jobOf(plan).train.batch, formatTable(parameterTable(plan)));
  if (!plan.contexts.empty())
    text += "\ncontexts\n" + formatTable(contextTable(plan));
  text += "\nmemory\n" + formatTable(memoryTable(plan)) + hashedMemory(plan);
  if (plan.contexts.empty())
    return text + "\nbytes per step: none, since nothing leaves the process\n";
  return fmt::format("{}\nbytes per {}, for each trainer\n{}", text,
                     plan.cluster.geoSteps > 0 ? "exchange" : "step",
                     formatTable(trafficTable(plan)));
}

void explainCommand(const std::string &file, const ClusterFlags &cluster, bool dot) {
  const Module plan = loadPlan(file, cluster);
  printResult(dot ? drawStep(plan) : describe(plan));
}

} // namespace shardc::tools
