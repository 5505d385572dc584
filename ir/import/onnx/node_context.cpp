#include "ir/import/onnx/node_context.h"

#include "ir/support/text.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir::onnx {

const Operand &NodeContext::input(size_t index) const {
  if (!has(index))
    throw error("lacks its input number {}", index + 1);
  return *inputs_[index];
}

const std::vector<Size> &NodeContext::sizes(size_t index) const {
  if (const KnownInts *ints = known(index))
    return ints->values;
  throw error("needs '{}' to be integers that follow from constants and shapes", node.inputs[index])
      .fix("rewrite the model so that no shape, axis or bound depends on the data");
}

std::optional<std::vector<Size>> NodeContext::sizesFrom(size_t index,
                                                        std::string_view attribute) const {
  if (has(index))
    return sizes(index);
  if (const Ints *numbers = find<Ints>(attribute))
    return KnownInts::of(*numbers).values;
  return std::nullopt;
}

std::optional<Ints> NodeContext::intsFrom(size_t index, std::string_view attribute) const {
  std::optional<std::vector<Size>> list = sizesFrom(index, attribute);
  if (!list)
    return std::nullopt;
  if (std::optional<Ints> numbers = KnownInts::list(std::move(*list)).fixedValues())
    return numbers;
  throw error("cannot have its '{}' depend on the batch size", attribute);
}

double NodeContext::constant(size_t index) const {
  if (const std::optional<double> found = number(index))
    return *found;
  throw error("needs '{}' to be one constant number", node.inputs[index]);
}

bool NodeContext::castsToIntegers() const {
  if (node.type == "CastLike")
    return has(1) && bitsOf(types.typeOf(node.inputs[1])) > 0;
  return node.type == "Cast" && bitsOf(elementTypeOf(get<int64_t>("to", 0))) > 0;
}

std::string NodeContext::choice(std::string_view attribute, const Strings &options) const {
  std::string chosen = get(attribute, options.front());
  if (!llvm::is_contained(options, chosen))
    throw error("has the {} '{}', where shardc takes {}", attribute, chosen,
                quotedList(options, "or"));
  return chosen;
}

Operands NodeContext::listed(Operands results) const {
  results.resize(std::min(results.size(), node.outputs.size()));
  return results;
}

std::string NodeContext::describe() const { return fmt::format("{} '{}'", node.type, node.name); }

Error NodeContext::errorFrom(const std::string &cause) const {
  return badInput(model.file, "{} {}", describe(), cause)
      .fix("correct the model there, and export it again");
}

} // namespace shardc::ir::onnx
