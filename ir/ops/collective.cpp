#include "ir/ops/families.h"

namespace shardc::ir {

OpDefs collectiveOps() {
  return {
      {.name = "open_collective",
       .summary = "Links this trainer to all others, with addresses that trainer 0 passes on.",
       .effect = Effect::Communicates,
       .type = [](const OpView &) { return Types{}; },
       .role = Role::Trainer},
  };
}

} // namespace shardc::ir
