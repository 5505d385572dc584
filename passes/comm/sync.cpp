#include "ir/core/dataflow.h"
#include "passes/comm/cuts.h"

namespace shardc::passes {

using namespace ir;

/// Each server sees only its own pieces of the gradients, but a clip needs the norm of them all.
static void sumNormsOverServers(Builder &b) {
  Program &step = b.program();
  int norms = 0;
  for (size_t next = 1; next <= step.ops.size(); ++next) {
    if (!step.ops[next - 1].is("sum_squares"))
      continue;
    const ValueId own = step.ops[next - 1].results.front();
    const std::string edge = step.phase + ".norm" + (norms++ == 0 ? "" : std::to_string(norms));
    {
      const Builder::Insertion insertion = b.insertAt(next);
      b.add("sum_servers", {own}, {{"edge", edge}});
    }
    replaceUses(step, {{own, step.ops[next].results.front()}});
    step.ops[next].operands = {own};
  }
}

void insertPush(Module &module, Program &step) {
  Tail tail(module, step, /*takesClip=*/true);
  Builder b(module, step);
  tail.putBack(addShipment(module, b, tail.gradients(), tail.counter()));
  if (module.cluster.servers > 1)
    sumNormsOverServers(b);
}

} // namespace shardc::passes
