#include "runtime/executor/instruction.h"

#include "ir/core/fusion.h"

#include <algorithm>

namespace shardc::runtime {

std::string placeOfRun(const ir::Program &program, const KernelState &state) {
  if (program.phase == ir::phase::kStep)
    return fmt::format("{}, step {}", state.self.name(), state.progress.stepsDone + 1);
  if (state.progress.stepsDone > 0)
    return fmt::format("{}, {} after step {}", state.self.name(), program.phase,
                       state.progress.stepsDone);
  return fmt::format("{}, {}", state.self.name(), program.phase);
}

static ir::Values resultsOfKnownSize(const ir::OpView &view) {
  ir::Strings bound = view.op.def->binds != nullptr ? view.op.def->binds(view.op) : ir::Strings{};
  std::ranges::sort(bound);
  ir::Values results = view.op.results;
  std::erase_if(results, [&](ir::ValueId result) {
    const ir::Shape &shape = view.program.typeOf(result).shape;
    return !shape.empty() && std::ranges::binary_search(bound, shape.front().symbol);
  });
  return results;
}

Instruction::Instruction(const ir::OpView &op, Kernel kernel)
    : op_(op), end_(&op.op + 1 + ir::opsFusedBy(op.program, op.op).size()),
      kernel_(std::move(kernel)), sized_(resultsOfKnownSize(op)) {
  if (!kernel_)
    throw internalError("the device has no kernel for {}", op.describe());
}

void Instruction::run(Workspace &workspace, const KernelState &state) {
  try {
    for (const ir::ValueId result : sized_)
      workspace.prepare(result);
    kernel_(Call(op_, workspace, state));
  } catch (const Error &error) {
    if (!error.place().empty())
      throw;
    throw error.at(fmt::format("{}, {}", placeOfRun(op_.program, state), op_.describe()));
  }
}

} // namespace shardc::runtime
