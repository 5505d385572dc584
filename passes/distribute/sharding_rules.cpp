#include "passes/distribute/sharding_rules.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::passes {

using namespace ir;

// Only sums drop the batch from a shape; any other op that does must say that it mixes examples.
Sharding shardingOf(const Type &result, const Shardings &operands) {
  if (result.isRowSparse())
    return Sharding::PartialSum;
  if (!isStatic(result.shape))
    return Sharding::PerExample;
  const bool isReplicated = llvm::count(operands, Sharding::Replicated) == std::ssize(operands);
  return isReplicated ? Sharding::Replicated : Sharding::PartialSum;
}

bool commutesWithSum(const OpView &op, const Shardings &operands) {
  if (llvm::is_contained(operands, Sharding::PerExample) ||
      llvm::any_of(op.op.results, [&](ValueId result) {
        const Type &type = op.program.typeOf(result);
        return type.isDense() && !isStatic(type.shape);
      }))
    return false;
  const auto partial = llvm::count(operands, Sharding::PartialSum);
  switch (op.op.def->linearity) {
  case Linearity::Joint:
    return true;
  case Linearity::Each:
    return partial == 1;
  case Linearity::First:
    return partial == 1 && operands.front() == Sharding::PartialSum;
  case Linearity::None:
    break;
  }
  return false;
}

bool mixesExamples(const OpView &op) {
  bool varies = false;
  for (const ValueId value : llvm::concat<const ValueId>(op.op.operands, op.op.results)) {
    const Shape &shape = op.program.typeOf(value).shape;
    // Two varying sizes pair each example with every other.
    if (!product(shape))
      return true;
    varies |= !isStatic(shape);
  }
  return varies && op.op.def->mixesExamples != nullptr && op.op.def->mixesExamples(op);
}

} // namespace shardc::passes
