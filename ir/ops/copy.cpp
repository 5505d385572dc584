// Copies between the host's memory and a GPU's. Only insert-copies makes them.
#include "ir/ops/families.h"

namespace shardc::ir {

static Types copiedTypes(const OpView &op) {
  Types types;
  for (size_t index = 0; index < op.operandCount(); ++index) {
    if (op.operand(index).kind == TypeKind::Token)
      throw op.error("cannot copy a token, which has no elements");
    types.push_back(op.operand(index));
  }
  return types;
}

OpDefs copyOps() {
  return {
      {.name = "upload",
       .summary = "A host value, in the GPU's memory. The uploads of a step travel together.",
       .operands = {"x"},
       .storage = Storage::External,
       .type = copiedTypes,
       .affinity = Affinity::Device,
       .readsOnHost = [](size_t) { return true; }},
      {.name = "download",
       .summary = "GPU values, in the host's memory. The host waits for the GPU here.",
       .operands = {"x", "more..."},
       .type = copiedTypes,
       .affinity = Affinity::Host},
  };
}

} // namespace shardc::ir
