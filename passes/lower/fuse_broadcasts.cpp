#include "ir/core/builder.h"
#include "passes/lower/fuse_steps.h"

#include <llvm/ADT/STLExtras.h>

#include <map>
#include <utility>

namespace shardc::passes {

using namespace ir;

static bool broadcastsOperands(const Op &op) {
  return op.def->storage == Storage::InPlace &&
         op.def->operands == std::vector<std::string_view>{"a", "b"};
}

void bypassBroadcasts(const Module &module, Program &program) {
  std::map<ValueId, ValueId> sources;
  const auto sourceOf = [&](ValueId value) {
    const auto found = sources.find(value);
    return found == sources.end() ? value : found->second;
  };
  bool hasChanged = false;
  Builder b(module, program);
  for (Op &op : std::exchange(program.ops, {})) {
    if (broadcastsOperands(op)) {
      const Values before = op.operands;
      const Shape shape = b.shapeOf(op.results.front());
      const Values small{sourceOf(before[0]), sourceOf(before[1])};
      const auto fills = [&](ValueId first, ValueId second) {
        return broadcastShapes(b.shapeOf(first), b.shapeOf(second)) == shape;
      };
      if (fills(small[0], small[1])) {
        op.operands = small;
      } else if (small[0] == small[1]) {
        // The result is computed once, and then broadcast.
        b.origin = op.origin;
        const ValueId once = b.add(op.name(), small);
        program.ops.back().device = op.device;
        program.values[once].sharding = program.values[small[0]].sharding;
        op = {.def = &opDef("broadcast"),
              .operands = {once},
              .results = op.results,
              .attributes = {{"shape", shape}},
              .origin = op.origin,
              .device = op.device};
      } else if (fills(small[0], before[1])) {
        op.operands[0] = small[0];
      }
      hasChanged |= op.operands != before;
    }
    if (op.is("broadcast"))
      sources[op.results.front()] = op.operands.front();
    // A source may view a parameter, which this op may change.
    if (!isMovable(op))
      sources.clear();
    program.ops.push_back(std::move(op));
  }
  if (hasChanged)
    dropUnused(program, [](const Op &op) { return op.is("broadcast"); });
}

} // namespace shardc::passes
