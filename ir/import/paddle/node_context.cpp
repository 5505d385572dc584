#include "ir/import/paddle/node_context.h"

#include "ir/core/axes.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <numeric>

namespace shardc::ir::paddle {

const Operands &NodeContext::all(std::string_view slot) const {
  const auto found = arguments_.find(slot);
  if (found == arguments_.end())
    throw error("lacks its input '{}'", slot);
  return found->second;
}

const Operand &NodeContext::input(std::string_view slot) const {
  if (all(slot).size() != 1)
    throw error("has {} variables as its input '{}', but takes one", all(slot).size(), slot);
  return all(slot).front();
}

Parameter &NodeContext::parameter(std::string_view slot) const {
  const Op *read = makerOf(input(slot), "read");
  if (read == nullptr)
    throw error("needs a parameter as its input '{}', but has '{}'", slot, node.input(slot));
  return *module.findParameter(read->get<std::string>("parameter"));
}

const Variable *NodeContext::declaredOutput(std::string_view slot) const {
  return graph.program.find(node.output(slot));
}

std::string_view NodeContext::tensorFor(std::string_view attribute, Slots tensors) const {
  const auto *slot = llvm::find_if(tensors, [&](std::string_view each) { return has(each); });
  return slot == tensors.end() ? attribute : *slot;
}

std::vector<Size> NodeContext::sizes(std::string_view attribute, Slots tensors) const {
  if (const std::string_view slot = tensorFor(attribute, tensors); has(slot)) {
    std::vector<Size> sizes;
    for (const Operand &operand : all(slot)) {
      const auto *known = std::get_if<KnownInts>(&operand);
      if (known == nullptr)
        throw error("needs its '{}' to be integers that follow from constants and shapes", slot)
            .fix("rewrite the model so that no shape, axis or bound depends on the data");
      llvm::append_range(sizes, known->values);
    }
    return sizes;
  }
  const auto found = node.attributes.find(attribute);
  if (found == node.attributes.end())
    return {};
  if (const auto *one = std::get_if<int64_t>(&found->second))
    return {{.fixed = *one}};
  if (const auto *several = std::get_if<Ints>(&found->second))
    return KnownInts::of(*several).values;
  throw error("has an attribute '{}' of the wrong kind", attribute);
}

Ints NodeContext::ints(std::string_view attribute, Slots tensors) const {
  if (std::optional<Ints> numbers = KnownInts::list(sizes(attribute, tensors)).fixedValues())
    return std::move(*numbers);
  throw error("cannot have its '{}' depend on the batch size", attribute);
}

int64_t NodeContext::integer(std::string_view attribute, int64_t fallback, Slots tensors) const {
  const Ints numbers = ints(attribute, tensors);
  if (numbers.size() > 1)
    throw error("has {} numbers as its '{}', but takes one", numbers.size(), attribute);
  return numbers.empty() ? fallback : numbers.front();
}

double NodeContext::number(std::string_view attribute, double fallback, Slots tensors) const {
  if (const std::string_view slot = tensorFor(attribute, tensors); has(slot)) {
    if (const std::optional<double> constant = numberOf(input(slot)))
      return *constant;
    throw error("needs its '{}' to be a constant", slot).fix("give it a plain number");
  }
  const auto found = node.attributes.find(attribute);
  if (found == node.attributes.end())
    return fallback;
  const auto *real = std::get_if<double>(&found->second);
  return real != nullptr ? *real : static_cast<double>(integer(attribute, 0));
}

ValueId NodeContext::constantLike(ValueId x, double number) const {
  if (holdsFloats(x))
    return scalar(number);
  if (number != std::floor(number) || std::abs(number) >= 0x1p63)
    throw error("combines integers with {}", number).fix("cast them to float32 first");
  return valueOf(KnownInts{.values = {{.fixed = static_cast<int64_t>(number)}}});
}

ValueId NodeContext::times(ValueId x, double factor) const {
  return factor == 1 ? x : add("mul", {x, constantLike(x, factor)});
}

ValueId NodeContext::plus(ValueId x, double term) const {
  return term == 0 ? x : add("add", {x, constantLike(x, term)});
}

ValueId NodeContext::floats(const Operand &operand) const {
  if (const auto *known = std::get_if<KnownInts>(&operand))
    return floatsOf(*this, *known);
  return holdsFloats(operand) ? valueOf(operand) : add("to_float", {valueOf(operand)});
}

ValueId NodeContext::differs(ValueId a, ValueId b) const {
  return isZero(isEqual({*this, a}, {*this, b}).floats()).value();
}

ValueId NodeContext::select(ValueId condition, ValueId a, ValueId b) const {
  if (holdsFloats(a))
    return add("add", {add("keep", {a, condition}), add("keep", {b, oneMinus(condition)})});
  return add("add", {b, add("mul", {add("to_int", {condition}), add("sub", {a, b})})});
}

ValueId NodeContext::swapWithLast(ValueId x, int64_t axis) const {
  return swapAxes(builder, x, axis, shapeOf(x).size() - 1);
}

ValueId NodeContext::rowSums(ValueId x) const {
  Shape column = shapeOf(x);
  if (column.empty())
    return x;
  column.back() = 1;
  return builder.sumTo(x, column);
}

ValueId NodeContext::oneHot(ValueId labels, int64_t classes) const {
  constexpr int64_t kMostExactInFloat = 1 << 24;
  if (classes < 1 || classes > kMostExactInFloat)
    throw error("cannot have {} classes", classes);
  std::vector<float> numbers(classes);
  std::iota(numbers.begin(), numbers.end(), 0.0F);
  const Literal row{.type = Type::f32({classes}), .data = Bytes::own(std::move(numbers))};
  Shape column = shapeOf(labels);
  column.emplace_back(1);
  const ValueId all = add("constant", {}, {{"value", row}});
  // A lookup among the classes checks each label.
  const ValueId given = flag("allow_out_of_range") || holdsFloats(labels)
                            ? floats(labels)
                            : add("lookup", {all, labels});
  return add("equal", {builder.reshape(given, column), all});
}

ValueId NodeContext::logSoftmax(ValueId x) const {
  const ValueId shifted = add("sub", {x, fixed(add("row_max", {x}))});
  return add("sub", {shifted, add("log", {rowSums(add("exp", {shifted}))})});
}

std::optional<ValueId> NodeContext::lengthsOf(const Operand &operand) const {
  const Shape shape = shapeOf(operand);
  if (shape.empty() || shape[0].factor != 1 || !inputs.lengths.contains(shape[0].symbol))
    return std::nullopt;
  return inputs.lengths.at(shape[0].symbol);
}

Operands NodeContext::aligned(Operands operands) const {
  const Operand *first = nullptr;
  for (Operand &operand : operands) {
    const std::optional<ValueId> lengths = lengthsOf(operand);
    if (!lengths)
      continue;
    if (first == nullptr)
      first = &operand;
    else if (lengths != lengthsOf(*first))
      operand = add("align_segments", {valueOf(operand), *lengths, *lengthsOf(*first)},
                    {{"count", shapeOf(*first)[0].symbol}});
  }
  return operands;
}

VarType dtypeOf(const NodeContext &c, std::string_view attribute) {
  const int64_t number = c.integer(attribute, static_cast<int64_t>(VarType::Float32));
  for (const VarType dtype : {VarType::Bool, VarType::Int32, VarType::Int64, VarType::Float32})
    if (number == static_cast<int64_t>(dtype))
      return dtype;
  throw c.error("gives a type other than float32, int32, int64 and bool")
      .fix("build the model in float32");
}

Error NodeContext::errorFrom(const std::string &cause) const {
  return badInput(module.file, "{} {}", node.label, cause)
      .fix("correct the model there, and save the program again");
}

} // namespace shardc::ir::paddle
