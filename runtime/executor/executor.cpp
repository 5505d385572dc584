#include "runtime/executor/executor.h"

#include "ir/core/dataflow.h"
#include "ir/core/ragged.h"
#include "runtime/comm/collective_kernels.h"
#include "runtime/comm/comm_kernels.h"
#include "runtime/executor/portable_kernels.h"
#include "runtime/report/trace.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime {

Kernel findKernel(const KernelSite &site) {
  const std::string_view name = site.op.op.name();
  if (const auto found = portableKernels().find(name); found != portableKernels().end())
    return found->second(site);
  if (const auto found = commKernels().find(name); found != commKernels().end())
    return found->second(site);
  if (const auto found = collectiveKernels().find(name); found != collectiveKernels().end())
    return found->second(site);
  return site.device.makeKernel(site);
}

static ir::Values resultsOfKnownSize(const ir::OpView &view) {
  const ir::Strings bound =
      view.op.def->binds != nullptr ? view.op.def->binds(view.op) : ir::Strings{};
  ir::Values results = view.op.results;
  std::erase_if(results, [&](ir::ValueId result) {
    const ir::Shape &shape = view.program.typeOf(result).shape;
    return !shape.empty() && llvm::is_contained(bound, shape.front().symbol);
  });
  return results;
}

Executor::Executor(const ir::Program &program, RoleState &state, Device &device)
    : program_(program), state_(state), host_(device.host()), workspace_(program, host_) {
  if (program.buffers.empty() && llvm::is_contained(ir::valuesInArena(program), true))
    throw badInput(state.plan.file, "the program {} has no memory plan", program.name())
        .fix("run the pass plan-memory on it, or rebuild the plan with `shardc transpile`");
  offload_ = device.offload(program, state, workspace_);
  for (const ir::Op &op : program.ops) {
    const ir::OpView view{.module = state.plan, .program = program, .op = op};
    Kernel kernel = offload_ ? offload_->makeKernel(view)
                             : findKernel({.op = view, .state = state, .device = device});
    if (!kernel)
      throw internalError("the device has no kernel for {}", view.describe());
    instructions_.push_back(
        {.op = view, .kernel = std::move(kernel), .sized = resultsOfKnownSize(view)});
  }
}

std::string Executor::place() const {
  if (program_.phase == ir::phase::kStep)
    return fmt::format("{}, step {}", state_.self.name(), state_.stepsDone + 1);
  if (state_.stepsDone > 0)
    return fmt::format("{}, {} after step {}", state_.self.name(), program_.phase,
                       state_.stepsDone);
  return fmt::format("{}, {}", state_.self.name(), program_.phase);
}

void Executor::run(llvm::ArrayRef<const void *> inputs, int64_t rows) {
  const Trace::Span whole(state_.trace, program_.phase, state_.stepsDone + 1);
  workspace_.bindBatch(rows);
  for (const auto [index, input, values] : llvm::enumerate(program_.inputs, inputs)) {
    if (ir::isRagged(program_.typeOf(input)))
      workspace_.bindLists(input, static_cast<const int64_t *>(inputs[index + 1]));
    workspace_.prepare(input);
    host_.upload(workspace_[input].data, values, workspace_[input].bytes());
  }
  if (offload_)
    offload_->beginRun();
  for (Instruction &instruction : instructions_) {
    const Trace::Span span(state_.trace, instruction.op.op.name(), state_.stepsDone + 1);
    try {
      for (const ir::ValueId result : instruction.sized)
        workspace_.prepare(result);
      instruction.kernel(Call(instruction.op, workspace_, state_));
    } catch (const Error &error) {
      if (!error.place().empty())
        throw;
      throw error.at(fmt::format("{}, {}", place(), instruction.op.describe()));
    }
    if (std::exchange(workspace_.isCutShort, false))
      break;
  }
  if (offload_)
    withPlace([&] { offload_->endRun(); });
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
  if (offload_)
    withPlace([&] { offload_->startFetch(value, host); });
  else
    host_.download(host, workspace_[value].data, workspace_[value].bytes());
}

void Executor::finishFetches() {
  if (offload_)
    withPlace([&] { offload_->finishFetches(); });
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
