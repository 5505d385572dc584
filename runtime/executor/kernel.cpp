#include "runtime/executor/kernel.h"

namespace shardc::runtime {

std::string Call::placeOf(size_t operandIndex, int64_t element) const {
  if (!state_.placeOfExample)
    return "";
  const llvm::ArrayRef<int64_t> shape = operand(operandIndex).shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t position = element / productOf(shape.drop_front(axis + 1)) % shape[axis];
    if (const auto example = workspace_.exampleAt(op_.op.operands[operandIndex], axis, position))
      return state_.placeOfExample(*example);
  }
  return "";
}

} // namespace shardc::runtime
