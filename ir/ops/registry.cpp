#include "ir/ops/families.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir {

const std::vector<OpDef> &allOps() {
  static const OpDefs ops = [] {
    OpDefs all;
    for (const auto family :
         {collectiveOps, communicationOps, pacedCommunicationOps, pacingOps, deltaOps, dropoutOps,
          elementwiseOps, fusionOps, pickOps, lookupOps, lossOps, matmulOps, optimizerOps,
          segmentOps, shapeOps, stageOps, stateOps, trainingOps})
      llvm::append_range(all, family());
    std::ranges::sort(all, {}, &OpDef::name);
    return all;
  }();
  return ops;
}

const OpDef *findOp(std::string_view name) {
  const auto found = std::ranges::lower_bound(allOps(), name, {}, &OpDef::name);
  return found != allOps().end() && found->name == name ? &*found : nullptr;
}

} // namespace shardc::ir
