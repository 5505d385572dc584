#include "runtime/executor/executor.h"

#include "ir/core/dataflow.h"
#include "ir/core/ragged.h"
#include "ir/support/enum_names.h"
#include "runtime/metrics/trace.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime {

/// The inputs' positions, by the `distinct_ids` that is their only use, or else by null.
static std::map<const ir::Op *, std::vector<size_t>> inputsByIdReader(const ir::Program &program) {
  std::vector<std::optional<const ir::Op *>> readers(program.values.size());
  for (const ir::Op &op : program.ops)
    for (const ir::ValueId operand : op.operands)
      readers[operand] = !readers[operand] && op.is("distinct_ids") ? &op : nullptr;
  for (const ir::Output &output : program.outputs)
    readers[output.value] = nullptr;
  std::map<const ir::Op *, std::vector<size_t>> inputs;
  for (const auto [position, input] : llvm::enumerate(program.inputs))
    inputs[readers[input].value_or(nullptr)].push_back(position);
  return inputs;
}

Executor::Executor(const ir::Program &program, RoleState &state, Device &device)
    : program_(program), state_(state.forKernels()), trace_(state.trace), device_(device),
      workspace_(program, std::bind_front(&Device::allocate, &device)),
      inputsByIdReader_(inputsByIdReader(program)) {
  if (program.buffers.empty() && llvm::is_contained(ir::valuesInArena(program), true))
    throw badInput(state.plan.file, "the program {} has no memory plan", program.name())
        .fix("run the pass plan-memory on it, or rebuild the plan with `shardc transpile`");
  if (state.lowered.device != device.kind())
    throw internalError("the plan is lowered for {}, but the device is {}",
                        nameOf(state.lowered.device), nameOf(device.kind()));
  for (llvm::ArrayRef<ir::Op> rest = program.ops; !rest.empty();) {
    const ir::OpView view{.module = state.lowered, .program = program, .op = rest.front()};
    instructions_.emplace_back(view,
                               device.makeKernel({.op = view, .state = state_, .device = device}));
    rest = {instructions_.back().end(), rest.end()};
  }
}

void Executor::copyInputs(llvm::ArrayRef<const void *> inputs, const ir::Op *idReader) {
  if (const auto found = inputsByIdReader_.find(idReader); found != inputsByIdReader_.end())
    for (const size_t position : found->second) {
      const Tensor &input = workspace_[program_.inputs[position]];
      copyOnHost(input.data, inputs[position], input.bytes());
    }
}

void Executor::run(llvm::ArrayRef<const void *> inputs, int64_t rows, Precomputed precomputed) {
  const Trace::Span whole(trace_, program_.phase, state_.progress.stepsDone + 1);
  endOfBegun_ = program_.ops.data();
  workspace_.bindBatch(rows);
  for (const auto [index, input] : llvm::enumerate(program_.inputs)) {
    if (ir::isRagged(program_.typeOf(input)))
      workspace_.bindLists(input, static_cast<const int64_t *>(inputs[index + 1]));
    workspace_.prepare(input);
  }
  copyInputs(inputs, nullptr);
  device_.beginRun(program_);
  for (Instruction &instruction : instructions_) {
    const Trace::Span span(trace_, instruction.op().op.name(), state_.progress.stepsDone + 1);
    endOfBegun_ = instruction.end();
    if (precomputed && precomputed(instruction.op().op, workspace_))
      continue;
    if (instruction.op().op.is("distinct_ids"))
      copyInputs(inputs, &instruction.op().op);
    instruction.run(workspace_, state_);
    if (std::exchange(workspace_.isCutShort, false))
      break;
  }
  withPlace([&] { device_.endRun(); });
}

void Executor::withPlace(llvm::function_ref<void()> work) const {
  try {
    work();
  } catch (const Error &error) {
    if (!error.place().empty())
      throw;
    throw error.at(place());
  }
}

void Executor::startCopy(ir::ValueId value, void *host) {
  const Tensor &tensor = workspace_[value];
  if (workspace_.isOnHost(value))
    copyOnHost(host, tensor.data, tensor.bytes());
  else
    withPlace([&] { device_.startDownload(host, tensor.data, tensor.bytes()); });
}

void Executor::finishFetches() {
  withPlace([&] { device_.finishDownloads(); });
}

ir::ValueId Executor::output(std::string_view name, size_t elementSize) const {
  const ir::Output *output = program_.findOutput(name);
  if (output == nullptr || !program_.typeOf(output->value).isDense() ||
      sizeOf(workspace_[output->value].dtype) != static_cast<int64_t>(elementSize))
    throw badInput(state_.plan.file, "the program {} has no output '{}' of the right type",
                   program_.name(), name)
        .fix("rebuild the plan with `shardc transpile`");
  return output->value;
}

} // namespace shardc::runtime
