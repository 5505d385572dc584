#include "ir/import/onnx/selected_counts.h"

namespace shardc::ir::onnx {

bool movesCounts(const NodeContext &c) {
  for (size_t index = 0; index < c.inputCount(); ++index) {
    const bool isMoved = index == 0 || c.node.type == "Concat";
    if (c.has(index) &&
        (c.known(index) == nullptr || (!isMoved && c.selections.holdsCount(c.input(index)))))
      return false;
  }
  return c.node.type == "Cast"
             ? isInteger(elementTypeOf(c.get<int64_t>("to", 0)))
             : c.node.isOneOf("Concat Gather Identity Reshape Shape Slice Squeeze Unsqueeze");
}

std::optional<KnownInts> multipleOfCount(const NodeContext &c) {
  // Keeps the multiple of any size within 64 bits.
  constexpr double kMostMultiples = 1 << 20;
  if (c.node.type != "Mul" || !c.shape(0).empty() || !c.shape(1).empty())
    return std::nullopt;
  const size_t side = c.selections.holdsCount(c.input(0)) ? 0 : 1;
  if (!c.selections.holdsCount(c.input(side)) || c.isFloat(1 - side))
    return std::nullopt;
  Size count = c.known(side)->values.front();
  const double factor = c.number(1 - side).value_or(0);
  if (factor < 1 || factor * static_cast<double>(count.fixed) > kMostMultiples)
    return std::nullopt;
  count.fixed *= static_cast<int64_t>(factor);
  return KnownInts{.values = {count}};
}

Operand countsIn(const NodeContext &c, const KnownInts &sizes) {
  Terms numbers;
  for (const Size size : sizes.values) {
    const std::optional<ValueId> mask = c.selections.maskCountedBy(size);
    const Term number = mask ? selectedCount({c, *mask}).integers() * Term::integer(c, size.fixed)
                             : Term(c, Term(c, KnownInts{.values = {size}}).value());
    numbers.push_back(number.reshaped({Dim(1)}));
  }
  return joined(numbers, 0).reshaped(sizes.shape);
}

} // namespace shardc::ir::onnx
