#include "runtime/executor/executor.h"

#include "ir/core/dataflow.h"
#include "ir/core/ragged.h"
#include "ir/support/enum_names.h"
#include "runtime/metrics/trace.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime {

Executor::Executor(const ir::Program &program, RoleState &state, Device &device)
    : program_(program), state_(state.forKernels()), trace_(state.trace), device_(device),
      workspace_(program, std::bind_front(&Device::allocate, &device)) {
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

void Executor::bindInputs(llvm::ArrayRef<const void *> inputs, int64_t rows) {
  endOfBegun_ = program_.ops.data();
  workspace_.bindBatch(rows);
  for (const auto [index, input] : llvm::enumerate(program_.inputs)) {
    if (ir::isRagged(program_.typeOf(input)))
      workspace_.bindLists(input, static_cast<const int64_t *>(inputs[index + 1]));
    workspace_.prepare(input);
  }
}

void Executor::run(llvm::ArrayRef<const void *> inputs, int64_t rows) {
  bindInputs(inputs, rows);
  for (const auto [input, values] : llvm::zip(program_.inputs, inputs))
    copyOnHost(workspace_[input].data, values, workspace_[input].bytes());
  runOps({});
}

void Executor::runInPlace(llvm::ArrayRef<const void *> inputs, int64_t rows,
                          const HeadStart &headStart) {
  bindInputs(inputs, rows);
  // No kernel writes to an operand: a result that takes an input's buffer still lies in the arena.
  for (const auto [input, values] : llvm::zip(program_.inputs, inputs))
    workspace_[input].data = const_cast<void *>(values);
  runOps(headStart);
}

void Executor::runOps(const HeadStart &headStart) {
  const Trace::Span whole(trace_, program_.phase, state_.progress.stepsDone + 1);
  device_.beginRun(program_, headStart.pinned);
  for (Instruction &instruction : instructions_) {
    const Trace::Span span(trace_, instruction.op().op.name(), state_.progress.stepsDone + 1);
    endOfBegun_ = instruction.end();
    if (headStart.give && headStart.give(instruction.op().op, workspace_))
      continue;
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
