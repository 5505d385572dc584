#include "runtime/kernels/common/update_step.h"

#include "ir/ops/optimizer.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::runtime {

double UpdateInputs::learningRate() const {
  return setting(ir::update_key::kRate) * *call.operand(ir::kUpdateRateFactor).f32();
}

UpdateSteps::UpdateSteps(const ir::OpView &op, const KernelState &state) {
  forEach(formula::OptimizerFormulas(), [&]<typename Formula>(Formula) {
    if (!op.op.is(Formula::kOp))
      return;
    if (op.op.def->state.size() != size_t{Formula::kStates} ||
        op.op.def->rowState.size() != size_t{Formula::kIsRowwise})
      throw internalError("the OpDef and the formula of {} keep different state", Formula::kOp);
    optimizer_ = formula::optimizerIndex<Formula>();
    scalesGradient_ = Formula::kScalesGradient;
    prepare_ = Formula::template prepare<UpdateInputs>;
  });
  std::map<int64_t, std::vector<size_t>> byAge;
  for (const auto [index, name] : llvm::enumerate(op.get<ir::Strings>("parameters"))) {
    const auto found = state.progress.earlierUpdates.find(name);
    byAge[found == state.progress.earlierUpdates.end() ? 0 : found->second].push_back(index);
  }
  for (auto &[earlier, members] : byAge)
    cohorts_.push_back({.earlierUpdates = earlier, .members = std::move(members)});
}

formula::UpdateStep UpdateSteps::at(const Call &call, const Cohort &cohort) const {
  const int64_t updates = *call.operand(ir::kUpdateStep).i64() + cohort.earlierUpdates;
  return prepare_({.call = call, .updatesBefore = static_cast<double>(updates)});
}

} // namespace shardc::runtime
