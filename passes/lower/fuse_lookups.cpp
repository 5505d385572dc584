#include "passes/lower/fuse_steps.h"

#include <llvm/ADT/STLExtras.h>

#include <map>
#include <utility>

namespace shardc::passes {

using namespace ir;

void sinkLookups(Program &program) {
  std::map<ValueId, Op> waiting; // By result.
  const auto release = [&](ValueId value) {
    if (auto node = waiting.extract(value))
      program.ops.push_back(std::move(node.mapped()));
  };
  const auto releaseAll = [&] {
    while (!waiting.empty())
      release(waiting.begin()->first);
  };
  for (Op &op : std::exchange(program.ops, {})) {
    llvm::for_each(op.operands, release);
    if (!isMovable(op))
      releaseAll();
    if (!op.is("lookup")) {
      program.ops.push_back(std::move(op));
      continue;
    }
    for (const auto [ids, rows] : llvm::zip(llvm::drop_begin(op.operands), op.results))
      waiting[rows] = {.def = op.def,
                       .operands = {op.operands.front(), ids},
                       .results = {rows},
                       .attributes = op.attributes,
                       .origin = op.origin,
                       .device = op.device};
  }
  releaseAll();
}

} // namespace shardc::passes
