#include "ir/core/dataflow.h"

#include "ir/core/fusion.h"
#include "ir/core/op_def.h"
#include "ir/core/ragged.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>

namespace shardc::ir {

std::vector<const Op *> definingOps(const Program &program) {
  std::vector<const Op *> ops(program.values.size());
  for (const Op &op : program.ops)
    for (const ValueId result : op.results)
      ops[result] = &op;
  return ops;
}

std::vector<bool> neededOps(const Program &program, llvm::function_ref<bool(const Op &)> isRoot) {
  std::vector<bool> used(program.values.size()), needed(program.ops.size());
  for (const Output &output : program.outputs)
    used[output.value] = true;
  for (size_t index = program.ops.size(); index-- > 0;) {
    const Op &op = program.ops[index];
    needed[index] = isRoot(op) || llvm::any_of(op.results, [&](ValueId id) { return used[id]; });
    if (needed[index])
      for (const ValueId operand : op.operands)
        used[operand] = true;
  }
  return needed;
}

static void forEachUse(Program &program, llvm::function_ref<void(ValueId &)> visit) {
  for (Op &op : program.ops)
    llvm::for_each(op.operands, visit);
  for (Output &output : program.outputs)
    visit(output.value);
}

void keepNeeded(Program &program, llvm::function_ref<bool(const Op &)> isRoot) {
  const std::vector<bool> needed = neededOps(program, isRoot);
  std::vector<Op> ops;
  for (auto [op, isNeeded] : llvm::zip(program.ops, needed))
    if (isNeeded)
      ops.push_back(std::move(op));
  program.ops = std::move(ops);

  std::vector<bool> used(program.values.size());
  forEachUse(program, [&](ValueId &value) { used[value] = true; });
  for (const auto [lists, lengths] : raggedInputs(program))
    used[lists] = used[lengths] = used[lists] || used[lengths];
  std::erase_if(program.inputs, [&](ValueId input) { return !used[input]; });

  std::vector<Value> values;
  Values renumbered(program.values.size());
  const auto keep = [&](ValueId &value) {
    values.push_back(std::move(program.values[value]));
    value = renumbered[value] = static_cast<ValueId>(values.size() - 1);
  };
  llvm::for_each(program.inputs, keep);
  for (Op &op : program.ops)
    llvm::for_each(op.results, keep);
  forEachUse(program, [&](ValueId &value) { value = renumbered[value]; });
  program.values = std::move(values);
}

void removeDeadCode(Program &program) {
  keepNeeded(program, [](const Op &op) { return !op.def->isRemovable(); });
}

size_t hoist(Program &program, const Values &values) {
  std::vector<bool> wanted(program.values.size());
  const auto want = [&](ValueId value) { wanted[value] = true; };
  const auto isWanted = [&](const Op &op) {
    return llvm::any_of(op.results, [&](ValueId value) { return wanted[value]; });
  };
  llvm::for_each(values, want);
  for (const Op &op : llvm::reverse(program.ops))
    if (isWanted(op))
      llvm::for_each(op.operands, want);

  std::vector<Op> front, rest;
  for (Op &op : program.ops)
    (isWanted(op) ? front : rest).push_back(std::move(op));
  const size_t count = front.size();
  std::ranges::move(rest, std::back_inserter(front));
  program.ops = std::move(front);
  return count;
}

void replaceUses(Program &program, const std::map<ValueId, ValueId> &replacements) {
  forEachUse(program, [&](ValueId &value) {
    if (const auto found = replacements.find(value); found != replacements.end())
      value = found->second;
  });
}

/// Fused ops run side by side, so none may write where another still reads.
static void keepOperandsUntil(int end, llvm::ArrayRef<Op> fused, std::vector<int> &last) {
  llvm::DenseSet<ValueId> made;
  for (const Op &op : fused) {
    for (const ValueId operand : op.operands)
      if (!made.contains(operand))
        last[operand] = std::max(last[operand], end);
    made.insert(op.results.begin(), op.results.end());
  }
}

std::vector<int> lastUses(const Program &program) {
  const int end = static_cast<int>(program.ops.size());
  std::vector<int> last(program.values.size(), -1);
  for (const Output &output : program.outputs)
    last[output.value] = end;
  for (int index = end - 1; index >= 0; --index) {
    const Op &op = program.ops[index];
    const llvm::ArrayRef<Op> fused = opsFusedBy(program, op);
    keepOperandsUntil(index + 1 + static_cast<int>(fused.size()), fused, last);
    int operandsLastUntil = index;
    for (const ValueId result : op.results) {
      last[result] = std::max(last[result], index);
      if (op.def->storage == Storage::View)
        operandsLastUntil = std::max(operandsLastUntil, last[result]);
    }
    for (const ValueId operand : op.operands)
      last[operand] = std::max(last[operand], operandsLastUntil);
  }
  return last;
}

std::vector<bool> valuesInArena(const Program &program) {
  std::vector<bool> inArena(program.values.size(), true);
  for (const Op &op : program.ops)
    for (const ValueId result : op.results)
      inArena[result] = program.typeOf(result).kind != TypeKind::Token &&
                        (op.def->storage == Storage::Arena || op.def->storage == Storage::InPlace);
  return inArena;
}

void giveEachValueABuffer(Program &program) {
  const std::vector<bool> inArena = valuesInArena(program);
  int buffers = 0;
  for (size_t value = 0; value < inArena.size(); ++value)
    program.values[value].buffer = inArena[value] ? buffers++ : kNoBuffer;
  program.buffers.assign(buffers, {});
}

} // namespace shardc::ir
