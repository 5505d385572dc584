#include "ir/core/early_values.h"

#include "ir/core/op_def.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir {

static bool needsOnlyOperands(const Op &op) {
  const OpDef &def = *op.def;
  return op.isOneOf({"distinct_ids", "row_keys", "constant"}) ||
         (def.effect == Effect::None && def.role == Role::Model &&
          (def.isElementwise || def.copying != Copying::None));
}

std::vector<bool> earlyValues(const Program &program) {
  std::vector<bool> isEarly(program.values.size());
  for (const ValueId input : program.inputs)
    isEarly[input] = true;
  for (const Op &op : program.ops)
    if (op.device == DeviceKind::Cpu && needsOnlyOperands(op) &&
        llvm::all_of(op.operands, [&](ValueId value) { return isEarly[value]; }))
      for (const ValueId result : op.results)
        isEarly[result] = true;
  return isEarly;
}

} // namespace shardc::ir
