#include "runtime/executor/early_run.h"

#include "ir/core/dataflow.h"
#include "ir/core/early_values.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SetVector.h>

#include <utility>

namespace shardc::runtime {

static bool isUploadedAsItIs(const ir::Op &op, size_t operand) {
  return op.is("upload") ||
         (op.device == ir::DeviceKind::Cuda && operand < op.def->operands.size() &&
          op.def->operands[operand] == "labels");
}

/// A size that changes from step to step would move all that lies behind it, and no graph would be
/// replayed. So the keys come last, and no other ragged value is pinned.
static llvm::SetVector<ir::ValueId> valuesToPin(const ir::Program &program,
                                                const std::vector<bool> &isEarly) {
  const std::vector<const ir::Op *> definitions = definingOps(program);
  llvm::SetVector<ir::ValueId> values;
  for (const ir::Op &op : program.ops)
    for (const auto [index, operand] : llvm::enumerate(op.operands)) {
      if (!isEarly[operand] || !isUploadedAsItIs(op, index))
        continue;
      ir::ValueId value = operand;
      while (definitions[value] != nullptr && definitions[value]->def->storage == ir::Storage::View)
        value = definitions[value]->operands.front();
      if (product(program.typeOf(value).shape).value_or(ir::Dim()).symbol == ir::kBatchSymbol)
        values.insert(value);
    }
  for (const ir::Op &op : program.ops)
    if (op.is("row_keys"))
      values.insert(op.results.front());
  return values;
}

std::optional<EarlyProgram> EarlyProgram::of(const ir::Module &lowered, const ir::Program &whole) {
  EarlyProgram early{.program = whole, .whole = &whole};
  ir::Program &program = early.program;
  program.outputs.clear();
  const auto addOutput = [&](ir::ValueId value) {
    if (early.outputs.try_emplace(value, program.outputs.size()).second)
      program.outputs.push_back({.name = whole.nameOf(value), .value = value});
  };
  const std::vector<bool> isEarly = earlyValues(whole);
  for (const ir::ValueId value : valuesToPin(whole, isEarly)) {
    addOutput(value);
    ++early.uploads;
    early.uploadBytes +=
        llvm::alignTo(lowered.boundBytes(whole.typeOf(value)), PinnedBatch::kAlignment);
  }
  const std::vector<bool> needed = neededOps(program, [&](const ir::Op &op) {
    return op.is("distinct_ids") && isEarly[op.results.front()];
  });
  for (const auto [op, isNeeded] : llvm::zip_equal(whole.ops, needed))
    // A view costs the step nothing, and must follow its operand into pinned memory.
    if (isNeeded && op.def->storage != ir::Storage::View)
      llvm::for_each(op.results, addOutput);
  if (program.outputs.empty())
    return std::nullopt;
  keepNeeded(program, [](const ir::Op &) { return false; });
  giveEachValueABuffer(program);

  for (size_t index = 0; index < whole.inputs.size() && early.inputs.size() < program.inputs.size();
       ++index)
    if (whole.nameOf(whole.inputs[index]) == program.nameOf(program.inputs[early.inputs.size()]))
      early.inputs.push_back(index);
  return early;
}

void EarlyProgram::chooseInputs(llvm::ArrayRef<const void *> all,
                                std::vector<const void *> &own) const {
  own.clear();
  for (const size_t index : inputs)
    own.push_back(all[index]);
}

EarlyRun::EarlyRun(const EarlyProgram &early, const RoleState &role, std::unique_ptr<Device> cpu,
                   Device &device)
    : early_(early), state_{.plan = role.plan, .self = role.self, .channel = role.channel},
      cpu_(std::move(cpu)), device_(device), executor_(early.program, state_, *cpu_),
      outputs_(early.program.outputs.size()),
      pinned_(early.uploads > 0 ? device.pin(early.uploadBytes) : PinnedBatch()) {
  inputs_.reserve(early.whole->inputs.size());
}

void EarlyRun::run(llvm::ArrayRef<const void *> inputs, int64_t rows) {
  early_.chooseInputs(inputs, inputs_);
  hasOutputs_ = false;
  try {
    executor_.runInPlace(inputs_, rows, {});
  } catch (const Error &) {
    return;
  }
  for (auto [tensor, output] : llvm::zip_equal(outputs_, early_.program.outputs))
    tensor = executor_.tensorOf(output.value);
  pin();
  hasOutputs_ = true;
}

void EarlyRun::pin() {
  const llvm::MutableArrayRef<Tensor> uploads =
      llvm::MutableArrayRef(outputs_).take_front(early_.uploads);
  neededBytes_ = pinned_.used = 0;
  for (const Tensor &tensor : uploads)
    neededBytes_ += llvm::alignTo(tensor.bytes(), PinnedBatch::kAlignment);
  if (neededBytes_ > pinned_.capacity)
    return;
  for (Tensor &tensor : uploads) {
    std::byte *const place = pinned_.memory.get() + pinned_.used;
    copyOnHost(place, std::exchange(tensor.data, place), tensor.bytes());
    pinned_.used += llvm::alignTo(tensor.bytes(), PinnedBatch::kAlignment);
  }
}

void EarlyRun::finish(Executor &executor, llvm::ArrayRef<const void *> inputs, int64_t rows) {
  // The device takes the pinned memory away, so the outputs serve only once.
  if (&executor.program() != early_.whole || !std::exchange(hasOutputs_, false)) {
    executor.runInPlace(inputs, rows, {});
    return;
  }
  if (neededBytes_ > pinned_.capacity)
    pinned_ = device_.pin(neededBytes_ + neededBytes_ / 2);
  inputs_.assign(inputs.begin(), inputs.end());
  for (auto [data, input] : llvm::zip(inputs_, early_.whole->inputs))
    if (const auto found = early_.outputs.find(input); found != early_.outputs.end())
      data = outputs_[found->second].data;
  executor.runInPlace(
      inputs_, rows,
      {.give = [this](const ir::Op &op, Workspace &workspace) { return give(op, workspace); },
       .pinned = &pinned_});
}

bool EarlyRun::give(const ir::Op &op, Workspace &workspace) const {
  if (op.results.empty() || !early_.outputs.contains(op.results.front()))
    return false;
  for (const ir::ValueId result : op.results)
    workspace.adopt(result, outputs_[early_.outputs.at(result)]);
  return true;
}

} // namespace shardc::runtime
