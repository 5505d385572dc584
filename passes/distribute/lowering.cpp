#include "passes/distribute/lowering.h"

#include "ir/core/op_def.h"
#include "ir/core/placement.h"
#include "ir/ops/optimizer.h"

#include <llvm/ADT/STLExtras.h>

#include <set>

namespace shardc::passes {

using namespace ir;

void replaceOperands(Op &op, const ValueMap &replacements) {
  for (ValueId &operand : op.operands)
    if (const auto found = replacements.find(operand); found != replacements.end())
      operand = found->second;
}

ValueId addTotalOfRows(Builder &b, const std::string &table, ValueId gradient, ValueId terms,
                       ValueId rows, ValueId inverse) {
  Shape shape = b.module().parameter(table).shape;
  shape.front() = b.shapeOf(rows).front();
  const ValueId sums = b.add("lookup_grad", {terms, inverse}, {{"shape", shape}});
  const ValueId total = b.add("row_sparse", {rows, sums}, {{"parameter", table}});
  b.rename(total, b.program().nameOf(gradient) + ".total");
  return total;
}

/// A size for each of the context's parameters, bounded by its largest slice.
static Strings addSliceSymbols(Module &module, const CommContext &context) {
  Ints largest(context.parameters.size(), 1);
  for (const Section &section : context.sections)
    for (const auto [index, slice] : llvm::enumerate(slicesOn(module, context, section.server)))
      largest[index] = std::max(largest[index], slice.count);
  Strings symbols;
  for (const int64_t elements : largest)
    symbols.push_back(module.addSymbol("P", elements));
  return symbols;
}

static std::string addRowsSymbol(Module &module, const CommContext &context, const Dim &rows) {
  const int64_t senders = module.cluster.isAsynchronous() ? 1 : module.cluster.trainers;
  int64_t most = module.bound(rows) * senders;
  if (!module.parameter(context.parameters.front()).isHashed)
    most = std::min(most, context.sections.front().size);
  return module.addSymbol("R", std::clamp<int64_t>(most, 1, kMaxElements));
}

ValueMap addPush(Module &module, Builder &b, const ValuesByParameter &values, ValueId counter) {
  Strings contexts, sizes, mergedCounts;
  Ints idSets;
  Values sent;
  std::map<std::string, int64_t> setOfCount;
  for (const CommContext &context : module.contexts) {
    if (context.direction != Direction::Send)
      continue;
    contexts.push_back(context.name);
    for (const std::string &name : context.parameters) {
      if (!values.contains(name))
        throw lacks(module, fmt::format("a gradient of '{}'", name), "derive-backward");
      sent.push_back(values.at(name));
    }
    if (context.kind == ContextKind::StepCounter) {
      sent.push_back(counter);
    } else if (context.kind == ContextKind::Dense) {
      llvm::append_range(sizes, addSliceSymbols(module, context));
    } else {
      const Dim rows = b.shapeOf(sent.back()).front();
      const auto [set, isNew] = setOfCount.try_emplace(toString(rows), std::ssize(mergedCounts));
      idSets.push_back(set->second);
      if (isNew)
        mergedCounts.push_back(addRowsSymbol(module, context, rows));
      sizes.push_back(mergedCounts[idSets.back()]);
    }
  }

  const bool isQueued = module.cluster.isAsynchronous();
  Attributes route{
      {"edge", b.program().phase + ".push"}, {"contexts", contexts}, {"id_sets", idSets}};
  b.addOp(isQueued ? OpName("push_queued") : OpName("push"), sent, route);
  route["sizes"] = sizes;
  const Values received = b.addOp(isQueued ? OpName("take_push") : OpName("merge_push"), {}, route);
  ValueMap onServer;
  for (const auto [part, total] : llvm::zip(sent, received)) {
    b.rename(total, b.program().nameOf(part) + (isQueued ? ".taken" : ".merged"));
    onServer[part] = total;
  }
  return onServer;
}

void RowLists::add(ValueId rows) {
  const auto [index, isNew] = indices_.try_emplace(rows, std::ssize(lists));
  if (isNew)
    lists.push_back(rows);
  idSets.push_back(index->second);
}

static ValuesByParameter analysedGradients(const Module &module, const Program &step) {
  ValuesByParameter gradients = gradientsOf(step);
  for (const auto &[name, gradient] : gradients)
    if (step.values[gradient].sharding == Sharding::Unknown)
      throw lacks(module, fmt::format("an analysed gradient of '{}'", name), "analyze-sharding");
  return gradients;
}

UpdatePhase::UpdatePhase(const Module &module, Program &step, bool takesClip)
    : step_(step), gradients_(analysedGradients(module, step)) {
  // The model may count steps too, as the key of a dropout on a weight. That count stays early.
  const auto update = llvm::find_if(
      step.ops, [](const Op &op) { return op.def->effect == Effect::UpdatesParameters; });
  if (update == step.ops.end())
    throw lacks(module, "update ops in model.step", "insert-updates");
  counter_ = update->operands[kUpdateStep];

  std::set<ValueId> late{counter_};
  if (takesClip)
    for (const auto &[name, gradient] : gradients_)
      late.insert(gradient);
  std::vector<Op> early;
  for (Op &op : step.ops) {
    const bool isLate = llvm::any_of(op.operands, [&](ValueId id) { return late.contains(id); });
    if (isLate)
      late.insert(op.results.begin(), op.results.end());
    (isLate ? ops_ : early).push_back(std::move(op));
  }
  step.ops = std::move(early);
}

void UpdatePhase::putBack(const ValueMap &replacements) {
  for (Op &op : ops_) {
    replaceOperands(op, replacements);
    step_.ops.push_back(std::move(op));
  }
  ops_.clear();
}

ValueId addBatchTally(const Module &module, Builder &b, ValueId examples) {
  const ValueId batches =
      b.add("tally", {examples}, {{"name", "examples"}, {"unit", needJob(module).train.batch}});
  b.rename(batches, "batches");
  return batches;
}

void countUpdates(Builder &b, UpdatePhase &updates) {
  const Literal one{.type = Type::i64({}), .data = Bytes::own(Ints{1})};
  const ValueId count =
      b.add("tally", {b.add("constant", {}, {{"value", one}})}, {{"name", "updates"}});
  b.rename(count, "updates");
  for (Op &op : updates.ops())
    if (op.def->effect == Effect::UpdatesParameters)
      op.operands[kUpdateStep] = count;
}

Program programOfOneOp(const Module &module, const char *phase, OpName op, Attributes attributes) {
  Program program{.phase = phase};
  Builder(module, program).addOp(op, {}, std::move(attributes));
  return program;
}

} // namespace shardc::passes
