#include "ir/core/dataflow.h"
#include "ir/core/op_def.h"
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

/// A running mean that never moves must stand in for the batch's in training too, or the weights
/// would be fitted to other statistics than they are served with.
static void trainOnFrozenMeans(Program &step, const Strings &frozen) {
  std::map<ValueId, std::string> means;
  const auto tracksFrozen = [&](const Op &op) {
    return op.is("track") && llvm::is_contained(frozen, op.get<std::string>("parameter"));
  };
  for (const Op &track : llvm::make_filter_range(step.ops, tracksFrozen))
    means[track.operands.front()] = track.get<std::string>("parameter");
  std::erase_if(step.ops, tracksFrozen);
  for (Op &op : step.ops)
    if (op.results.size() == 1 && means.contains(op.results.front())) {
      op.def = &opDef("read");
      op.operands.clear();
      op.attributes = {{"parameter", means.at(op.results.front())}};
    }
}

void chooseBranches(Module &module) {
  for (Program *program : unsplitPrograms(module)) {
    if (module.job && program->phase == phase::kStep)
      trainOnFrozenMeans(*program, module.job->model.frozen);
    chooseBranchesIn(*program);
  }
}

} // namespace shardc::passes
