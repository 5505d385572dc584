#include "ir/ops/families.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir {

const std::vector<OpDef> &allOps() {
  static const OpDefs ops = [] {
    OpDefs all;
    for (const auto family : {collectiveOps, communicationOps,
                              copyOps,       pacedCommunicationOps,
                              pacingOps,     deltaOps,
                              dropoutOps,    elementwiseOps,
                              fusionOps,     pickOps,
                              lookupOps,     lossOps,
                              matmulOps,     optimizerOps,
                              randomOps,     rowwiseOps,
                              segmentOps,    shapeOps,
                              stageOps,      stateOps,
                              trainingOps,   keyOps})
      llvm::append_range(all, family());
    std::ranges::sort(all, {}, &OpDef::name);
    if (!std::ranges::equal(all, kOpNames, {}, [](const OpDef &def) { return def.name.text(); }))
      throw internalError("each name in kOpNames needs exactly one OpDef");
    return all;
  }();
  return ops;
}

const OpDef *findOp(std::string_view name) {
  const auto *const found = std::ranges::lower_bound(kOpNames, name);
  return found != kOpNames.end() && *found == name ? &allOps()[found - kOpNames.begin()] : nullptr;
}

} // namespace shardc::ir
