// Marks that the ops after them run as one kernel. ir/core/fusion.h says which ops may.
#include "ir/core/fusion.h"
#include "ir/ops/families.h"

namespace shardc::ir {

static Types markType(const OpView &op) {
  for (const AttributeSpec &count : op.op.def->attributes)
    if (const auto value = op.get<int64_t>(count.name); value < 1 || value > kMaxElements)
      throw op.error("needs `{}` to be from 1 to {}, but has {}", count.name, kMaxElements, value);
  return {};
}

OpDefs fusionOps() {
  const AttributeSpec ops = required("ops", AttributeKind::Int);
  return {
      {.name = kFuseTiles,
       .summary = "The next `ops` ops may all run on `examples` examples before any runs on more.",
       .attributes = {ops, required("examples", AttributeKind::Int)},
       .effect = Effect::Declares,
       .type = markType},
      {.name = kFuseMatmul,
       .summary = "The next `ops` ops are a `matmul`, and what may be done to each of its sums "
                  "before that is stored.",
       .attributes = {ops},
       .effect = Effect::Declares,
       .type = markType,
       .affinity = Affinity::Host},
      {.name = kFuseProducers,
       .summary = "The last of the next `ops` ops computes the others' results in its own GPU "
                  "kernel, and they are never stored.",
       .attributes = {ops},
       .effect = Effect::Declares,
       .type = markType,
       .affinity = Affinity::Device},
  };
}

} // namespace shardc::ir
