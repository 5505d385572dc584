#include "ir/core/dataflow.h"
#include "passes/needs.h"
#include "passes/passes.h"

namespace shardc::passes {

using namespace ir;

void chooseBranchesIn(Program &program) {
  const bool trains = program.phase == phase::kStep;
  bool hasChanged =
      !trains && std::erase_if(program.ops, [](const Op &op) { return op.is("track"); }) > 0;
  for (const Op &op : program.ops)
    if (op.is("when_training")) {
      replaceUses(program, {{op.results.front(), op.operands[trains ? 0 : 1]}});
      hasChanged = true;
    }
  if (hasChanged)
    removeDeadCode(program);
}

void chooseBranches(Module &module) {
  for (Program *program : unsplitPrograms(module))
    chooseBranchesIn(*program);
}

} // namespace shardc::passes
