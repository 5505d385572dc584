#include "ir/core/dataflow.h"
#include "passes/distribute/cuts.h"
#include "passes/distribute/insertions.h"

namespace shardc::passes {

using namespace ir;

/// Each server sees only its own pieces of the gradients, but a clip needs the norm of them all.
static void sumNormsOverServers(Builder &b) {
  Program &step = b.program();
  Values norms;
  for (const Op &op : step.ops)
    if (op.is("sum_squares"))
      norms.push_back(op.results.front());
  Insertions sums(step);
  std::map<ValueId, ValueId> totals;
  for (const ValueId own : norms) {
    const std::string number = totals.empty() ? "" : std::to_string(totals.size() + 1);
    totals[own] = b.add("sum_servers", {own}, {{"edge", step.phase + ".norm" + number}});
    sums.takeLast(1, own);
  }
  replaceUses(step, totals);
  sums.apply();
}

void insertPush(Module &module, Program &step) {
  Tail tail(module, step, /*takesClip=*/true);
  Builder b(module, step);
  tail.putBack(addShipment(module, b, tail.gradients(), tail.counter()));
  if (module.cluster.servers > 1)
    sumNormsOverServers(b);
}

} // namespace shardc::passes
