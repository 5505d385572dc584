#include "runtime/executor/kernel.h"

namespace shardc::runtime {

std::string Call::placeOf(size_t operandIndex, int64_t element) const {
  const ir::Shape &shape = op_.operand(operandIndex).shape;
  const auto batch = std::ranges::find(shape, ir::kBatchSymbol, &ir::Dim::symbol);
  if (batch == shape.end() || !state_.placeOfExample)
    return "";
  const auto inner = llvm::ArrayRef(operand(operandIndex).shape).drop_front(batch - shape.begin());
  const int64_t perExample = batch->factor * productOf(inner.drop_front());
  return state_.placeOfExample(element % productOf(inner) / perExample);
}

} // namespace shardc::runtime
