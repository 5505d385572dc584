#include "ir/core/builder.h"
#include "ir/core/dataflow.h"
#include "ir/core/op_def.h"
#include "ir/core/placement.h"
#include "ir/ops/communication.h"
#include "passes/distribute/lowering.h"
#include "passes/distribute/row_exchange.h"
#include "passes/needs.h"
#include "passes/passes.h"

#include <llvm/ADT/STLExtras.h>

#include <utility>

namespace shardc::passes {

using namespace ir;

/// The ops that read each served parameter.
static std::multimap<std::string, Op> servedReads(const Module &module, const Program &program) {
  const ServedParameters served(module);
  std::multimap<std::string, Op> reads;
  for (const Op &op : program.ops) {
    if (op.def->effect != Effect::ReadsParameters)
      continue;
    const auto &name = op.get<std::string>("parameter");
    if (!served.contains(name))
      continue;
    if (module.parameter(name).isTable && (reads.contains(name) || !op.is("read_rows")))
      throw lacks(module, fmt::format("a single read of the rows of '{}'", name), "dedup-ids");
    reads.emplace(name, op);
  }
  return reads;
}

/// In `async` the trainer clips, but only the servers know which rows' gradients they would drop.
static bool needsMarks(const Module &module, const Program &program) {
  return module.cluster.mode == Mode::Async && llvm::any_of(module.parameters, isMarkedInPulls) &&
         llvm::any_of(program.ops, [](const Op &op) { return op.is("sum_squares"); });
}

/// Makes the gradient of each row whose mark is 0 a zero, before any norm sees it.
static void dropUnmarkedRows(Builder &b, const ValuesByParameter &marks) {
  Program &step = b.program();
  for (Op &op : std::exchange(step.ops, {})) {
    if (op.is("row_sparse") && marks.contains(op.get<std::string>("parameter"))) {
      const ValueId all = op.operands[1];
      op.operands[1] = b.add("keep", {all, marks.at(op.get<std::string>("parameter"))});
      step.values[op.operands[1]].sharding = step.values[all].sharding;
    }
    step.ops.push_back(std::move(op));
  }
}

static void insertPull(const Module &module, Program &program) {
  const std::multimap<std::string, Op> reads = servedReads(module, program);
  // Even an empty pull goes out, or servers that hold nothing would take the trainers for dead.
  if (module.cluster.servers == 0 || (reads.empty() && !module.cluster.sumsGradients()))
    return;
  Strings contexts, parameters;
  RowLists rows;
  for (const CommContext &context : module.contexts) {
    if (context.direction != Direction::Receive ||
        llvm::none_of(context.parameters, [&](const auto &name) { return reads.contains(name); }))
      continue;
    contexts.push_back(context.name);
    llvm::append_range(parameters, context.parameters);
    if (context.kind == ContextKind::Sparse)
      rows.add(reads.find(parameters.back())->second.operands.front());
  }
  Attributes route{
      {"edge", program.phase + ".pull"}, {"contexts", contexts}, {"id_sets", rows.idSets}};
  const bool hasMarks = needsMarks(module, program);
  if (hasMarks)
    route["marks"] = int64_t{1};

  Builder b(module, program);
  ValueMap pulledFor;
  ValuesByParameter marks;
  {
    const Builder::Insertion insertion = b.insertAt(hoist(program, rows.lists));
    Values operands{b.add("pull_start", rows.lists, route)};
    b.addOp("serve_pull", {}, route);
    llvm::append_range(operands, rows.lists);
    const Values pulled = b.addOp("pull_wait", operands, route);
    for (const std::string &name : parameters)
      if (hasMarks && isMarkedInPulls(module.parameter(name))) {
        const ValueId mark = pulled[parameters.size() + marks.size()];
        b.rename(marks[name] = mark, name + ".applied");
      }
    for (const auto [name, value] : llvm::zip(parameters, pulled))
      for (const auto &[key, read] : llvm::make_range(reads.equal_range(name))) {
        pulledFor[read.results.front()] = value;
        program.values[value] = program.values[read.results.front()];
      }
  }
  replaceUses(program, pulledFor);
  dropUnmarkedRows(b, marks);
}

static void lowerStep(Module &module, Program &step, std::vector<Program> &added) {
  if (module.cluster.mode == Mode::Geo) {
    lowerGeoStep(module, step, added);
    return;
  }
  const AskedRowsByTable asked = askOwnersForRows(module, step);
  insertPull(module, step);
  if (module.cluster.sumsGradients())
    lowerSynchronousStep(module, step, asked);
  else
    lowerAsyncStep(module, step, added);
}

static bool isLowered(const Program &program) {
  return llvm::any_of(program.ops, [&](const Op &op) {
    return op.def->transfers != nullptr || op.isOneOf({"all_reduce_start", "exchange_ids"}) ||
           (op.is("all_gather") && program.typeOf(op.operands[1]).isRowSparse());
  });
}

void insertComm(Module &module) {
  if (!module.cluster.sumsGradients() && !module.cluster.isAsynchronous())
    return;
  if (module.cluster.servers > 0 && module.contexts.empty())
    throw lacks(module, "contexts", "build-contexts");
  const std::vector<Program *> programs = unsplitPrograms(module);
  for (const Program *program : programs)
    if (isLowered(*program))
      return;
  std::vector<Program> added;
  for (Program *program : programs) {
    for (Op &op : program->ops)
      if (op.is("batch_size") && module.cluster.isAsynchronous())
        op.attributes["own"] = int64_t{1};
    if (program->phase == phase::kStep) {
      lowerStep(module, *program, added);
    } else {
      askOwnersForRows(module, *program);
      insertPull(module, *program);
    }
    removeDeadCode(*program);
  }
  llvm::append_range(module.programs, added);
}

} // namespace shardc::passes
