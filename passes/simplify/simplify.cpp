#include "passes/needs.h"
#include "passes/passes.h"
#include "passes/simplify/simplify_steps.h"

namespace shardc::passes {

void simplify(ir::Module &module) {
  for (ir::Program *program : unsplitPrograms(module)) {
    recognizeIdioms(module, *program);
    sinkTransposes(module, *program);
    if (!gradientsOf(*program).empty())
      regroupSums(module, *program);
  }
}

} // namespace shardc::passes
