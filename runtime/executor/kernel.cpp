#include "runtime/executor/kernel.h"

namespace shardc::runtime {

std::string Call::placeOf(size_t operandIndex, int64_t element) const {
  if (!state_.batch.placeOfExample)
    return "";
  const llvm::ArrayRef<int64_t> shape = operand(operandIndex).shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t position = element / productOf(shape.drop_front(axis + 1)) % shape[axis];
    if (const auto example = workspace_.exampleAt(op_.op.operands[operandIndex], axis, position))
      return state_.batch.placeOfExample(*example);
  }
  return "";
}

Shard &denseShardOf(const ir::OpView &read, const KernelState &state) {
  Shard &shard = state.parameters.at(read.get<std::string>("parameter"));
  if (shard.parameter().isTable)
    throw read.error("reads all of a table, which is kept only by row");
  return shard;
}

} // namespace shardc::runtime
