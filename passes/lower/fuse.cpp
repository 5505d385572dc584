#include "ir/core/fusion.h"
#include "passes/lower/fuse_steps.h"
#include "passes/needs.h"
#include "passes/passes.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::passes {

using namespace ir;

void fuseWithin(Module &module, int64_t cacheBytes) {
  needPlan(module);
  for (Program &program : module.programs) {
    if (program.role != Role::Trainer || !program.buffers.empty() ||
        llvm::any_of(program.ops, [](const Op &op) { return marksFusion(*op.def); }))
      continue;
    needCopies(module, program);
    bypassBroadcasts(module, program);
    sinkLookups(program);
    if (module.device == DeviceKind::Cuda) {
      fuseTilesOnGpu(module, program);
      fuseProducers(module, program);
    } else {
      fuseMatmuls(program);
      fuseTiles(module, program, cacheBytes);
    }
  }
}

void fuse(Module &module) {
  // Half of the smallest second-level cache in today's servers.
  constexpr int64_t kCacheBytes = 256 << 10;
  fuseWithin(module, kCacheBytes);
}

} // namespace shardc::passes
