#include "passes/lower/op_motion.h"

#include "ir/core/dataflow.h"

namespace shardc::passes {

using namespace ir;

Mobility mobilityOf(const Op &op) {
  const OpDef &def = *op.def;
  if (def.effect == Effect::UpdatesParameters)
    return Mobility::Tracked;
  if (def.keepsTotal || (!def.isRemovable() && def.effect != Effect::Declares))
    return Mobility::Fixed;
  return def.binds != nullptr ? Mobility::Tracked : Mobility::Free;
}

void dropUnused(Program &program, bool (*isCandidate)(const Op &)) {
  // The inputs pose as outputs meanwhile, so that they count as used.
  const size_t outputs = program.outputs.size();
  for (const ValueId input : program.inputs)
    program.outputs.push_back({.value = input});
  keepNeeded(program, [&](const Op &op) { return !isCandidate(op); });
  program.outputs.resize(outputs);
}

} // namespace shardc::passes
