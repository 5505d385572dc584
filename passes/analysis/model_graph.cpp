#include "passes/analysis/model_graph.h"

#include "ir/core/dataflow.h"
#include "ir/core/op_def.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include <utility>

namespace shardc::passes {

using namespace ir;

Program stagedModel(const Module &module) {
  const Program *training = module.findProgram(Role::Model, phase::kTraining);
  if (const Program *own = module.findProgram(Role::Model, phase::kLoss))
    return training != nullptr ? *training : *own;
  const Program *forward = module.findProgram(Role::Model, phase::kForward);
  if (forward == nullptr || !module.job)
    throw badInput(module.file, "this has no {}",
                   forward == nullptr ? "program model.forward, whose values stages name" : "job")
        .fix("give the job file in its place");
  Program model = training != nullptr ? *training : *forward;
  std::erase_if(model.outputs, [&](const Output &output) {
    return llvm::none_of(module.job->losses, [&](const LossSpec &loss) {
      return loss.output.empty() || loss.output == output.name;
    });
  });
  return model;
}

std::vector<bool> valuesOnEveryRank(const Program &program) {
  std::vector<bool> isEverywhere(program.values.size()), needsInput(program.values.size());
  for (const ValueId input : program.inputs)
    isEverywhere[input] = needsInput[input] = true;
  const auto isInteger = [&](ValueId value) { return program.typeOf(value).dtype == DType::I64; };
  for (const Op &op : program.ops) {
    const bool hasInput = llvm::any_of(op.operands, [&](ValueId id) { return needsInput[id]; });
    const bool isSlight =
        !hasInput || op.def->storage == Storage::View || llvm::all_of(op.results, isInteger);
    const bool isFree = op.def->effect == Effect::None && isSlight &&
                        llvm::all_of(op.operands, [&](ValueId id) { return isEverywhere[id]; });
    for (const ValueId result : op.results) {
      isEverywhere[result] = isFree;
      needsInput[result] = hasInput;
    }
  }
  return isEverywhere;
}

/// Importers name these "OUTPUT:OP", with a number if there are several.
static bool isMadeUp(llvm::StringRef name, const Op &op) {
  return name.rtrim("0123456789").rtrim('.').rsplit(':').second == llvm::StringRef(op.name());
}

/// A table's lookups all run where it lies, so it is their rows that cross, and never the table.
static void lookUpBesideTables(const Module &module, Program &model) {
  const std::vector<const Op *> sources = definingOps(model);
  std::map<std::string, Values> rowsOf;
  std::vector<Op> ops;
  const auto tableOf = [&](const Op &op) -> const Parameter * {
    const Op *read = op.is("lookup") ? sources[op.operands.front()] : nullptr;
    const Parameter *table = read != nullptr && read->is("read")
                                 ? &module.parameter(read->get<std::string>("parameter"))
                                 : nullptr;
    return table != nullptr && table->isTable ? table : nullptr;
  };
  for (const Op &op : model.ops)
    if (const Parameter *table = tableOf(op))
      llvm::append_range(rowsOf[table->name], op.results);
  for (const Op &op : model.ops) {
    if (tableOf(op) != nullptr)
      continue;
    ops.push_back(op);
    if (op.is("read") && rowsOf.contains(op.get<std::string>("parameter")))
      ops.back().results = std::exchange(rowsOf.at(op.get<std::string>("parameter")), {});
  }
  model.ops = std::move(ops);
}

static Program neededByLoss(const Module &module) {
  Program model = stagedModel(module);
  keepNeeded(model, [](const Op &) { return false; });
  return model;
}

static Values valuesToCutAt(const Program &model) {
  const std::vector<bool> isEverywhere = valuesOnEveryRank(model);
  Values values;
  for (const Op &op : model.ops)
    for (const ValueId result : op.results)
      if (!isEverywhere[result] && !isStatic(model.typeOf(result).shape) &&
          !isMadeUp(model.nameOf(result), op))
        values.push_back(result);
  return values;
}

Strings cutNamesOf(const Module &module) {
  const Program model = neededByLoss(module);
  Strings names;
  for (const ValueId value : valuesToCutAt(model))
    names.push_back(model.nameOf(value));
  return names;
}

std::vector<CutPoint> cutPointsOf(const Module &module, size_t most, BytesOfType bytesOf) {
  Program model = neededByLoss(module);
  const std::vector<bool> isEverywhere = valuesOnEveryRank(model);
  Values values = valuesToCutAt(model);
  values.resize(std::min(values.size(), most));
  lookUpBesideTables(module, model);
  const std::vector<const Op *> sources = definingOps(model);
  size_t count = 0;
  for (const ValueId value : values)
    count = std::max<size_t>(count, sources[value] - model.ops.data() + 1);
  const std::vector<CutCosts> costs = cutCostsOf(module, model, count, isEverywhere, bytesOf);
  std::vector<CutPoint> cuts;
  for (const ValueId value : values)
    cuts.push_back({.name = model.nameOf(value),
                    .type = model.typeOf(value),
                    .costs = costs[sources[value] - model.ops.data()]});
  return cuts;
}

} // namespace shardc::passes
