#include "ir/core/builder.h"
#include "ir/core/dataflow.h"
#include "ir/core/op_def.h"
#include "ir/core/placement.h"
#include "passes/comm/cuts.h"
#include "passes/needs.h"
#include "passes/passes.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::passes {

using namespace ir;

/// The ops that read each served parameter.
static std::multimap<std::string, Op> servedReads(const Module &module, const Program &program) {
  std::multimap<std::string, Op> reads;
  for (const Op &op : program.ops) {
    if (op.def->effect != Effect::ReadsParameters)
      continue;
    const auto &name = op.get<std::string>("parameter");
    if (servingContext(module, name) == nullptr)
      continue;
    if (module.parameter(name).isTable && (reads.contains(name) || !op.is("read_rows")))
      throw lacks(module, fmt::format("a single read of the rows of '{}'", name), "dedup-ids");
    reads.emplace(name, op);
  }
  return reads;
}

static void insertPull(const Module &module, Program &program) {
  const std::multimap<std::string, Op> reads = servedReads(module, program);
  // In hybrid even an empty pull goes out, or servers with no table would take trainers for dead.
  if (reads.empty() && module.cluster.mode != Mode::Hybrid)
    return;
  Strings contexts, parameters;
  Values rowLists;
  Ints idSets;
  for (const CommContext &context : module.contexts) {
    if (context.direction != Direction::Receive ||
        llvm::none_of(context.parameters, [&](const auto &name) { return reads.contains(name); }))
      continue;
    contexts.push_back(context.name);
    llvm::append_range(parameters, context.parameters);
    if (context.kind == ContextKind::Sparse)
      idSets.push_back(intern(rowLists, reads.find(parameters.back())->second.operands.front()));
  }
  const Attributes route{
      {"edge", program.phase + ".pull"}, {"contexts", contexts}, {"id_sets", idSets}};

  Builder b(module, program);
  std::map<ValueId, ValueId> pulledFor;
  {
    const Builder::Insertion insertion = b.insertAt(hoist(program, rowLists));
    Values operands{b.add("pull_start", rowLists, route)};
    b.addOp("serve_pull", {}, route);
    llvm::append_range(operands, rowLists);
    const Values pulled = b.addOp("pull_wait", operands, route);
    for (const auto [name, value] : llvm::zip(parameters, pulled))
      for (const auto &[key, read] : llvm::make_range(reads.equal_range(name))) {
        pulledFor[read.results.front()] = value;
        program.values[value] = program.values[read.results.front()];
      }
  }
  replaceUses(program, pulledFor);
}

static void insertStepComm(Module &module, Program &step, std::vector<Program> &added) {
  if (module.cluster.mode == Mode::Geo) {
    insertExchange(module, step, added);
    return;
  }
  insertPull(module, step);
  if (module.cluster.mode == Mode::Async)
    insertQueuedPush(module, step, added);
  else if (module.cluster.mode == Mode::Hybrid)
    insertAllReduceAndPush(module, step);
  else if (module.cluster.mode == Mode::Allreduce)
    insertAllReduce(module, step);
  else
    insertPush(module, step);
}

static bool isCut(const Program &program) {
  return llvm::any_of(program.ops, [&](const Op &op) {
    return op.def->transfers != nullptr || op.is("all_reduce_start") ||
           (op.is("all_gather") && program.typeOf(op.operands[1]).isRowSparse());
  });
}

void insertComm(Module &module) {
  if (module.cluster.servers == 0 && module.cluster.mode != Mode::Allreduce)
    return;
  if (module.cluster.servers > 0 && module.contexts.empty())
    throw lacks(module, "contexts", "build-contexts");
  const std::vector<Program *> programs = unsplitPrograms(module);
  for (const Program *program : programs)
    if (isCut(*program))
      return;
  std::vector<Program> added;
  for (Program *program : programs) {
    for (Op &op : program->ops)
      if (op.is("batch_size") && module.cluster.trainsApart())
        op.attributes["own"] = int64_t{1};
    if (program->phase == phase::kStep)
      insertStepComm(module, *program, added);
    else
      insertPull(module, *program);
    removeDeadCode(*program);
  }
  llvm::append_range(module.programs, added);
}

} // namespace shardc::passes
