#include "ir/import/onnx/node_context.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir::onnx {

static std::vector<Size> toSizes(llvm::ArrayRef<int64_t> numbers) {
  std::vector<Size> sizes;
  for (const int64_t number : numbers)
    sizes.push_back({.fixed = number});
  return sizes;
}

Operand constantOperand(Builder &builder, const Literal &literal) {
  if (literal.type.dtype == DType::I64 && isSmall(literal.type.shape))
    return KnownInts{.shape = literal.type.shape, .values = toSizes(literal.data.as<int64_t>())};
  return builder.add("constant", {}, {{"value", literal}});
}

std::optional<ValueId> materialize(Builder &builder, const KnownInts &known) {
  std::optional<Ints> numbers = known.fixedValues();
  if (!numbers || numbers->empty())
    return std::nullopt;
  const Literal literal{.type = Type::i64(known.shape), .data = Bytes::own(std::move(*numbers))};
  return builder.add("constant", {}, {{"value", literal}});
}

const Operand &NodeContext::input(size_t index) const {
  if (!has(index))
    throw error("lacks its input number {}", index + 1);
  return *inputs_[index];
}

Shape NodeContext::shape(size_t index) const {
  const KnownInts *ints = known(index);
  return ints != nullptr ? ints->shape : builder.shapeOf(value(index));
}

bool NodeContext::isFloat(size_t index) const {
  return known(index) == nullptr && builder.typeOf(value(index)).dtype == DType::F32;
}

ValueId NodeContext::valueOf(const Operand &operand) const {
  const auto *ints = std::get_if<KnownInts>(&operand);
  if (ints == nullptr)
    return std::get<ValueId>(operand);
  if (const std::optional<ValueId> constant = materialize(builder, *ints))
    return *constant;
  if (ints->values.empty())
    throw error("computes with an empty list, and shardc has no empty tensors");
  throw error("computes with an integer that depends on the batch size")
      .fix("use the batch size only in shapes, or as a float");
}

const Op *NodeContext::madeBy(size_t index, std::string_view opName) const {
  const auto *id = std::get_if<ValueId>(&input(index));
  if (id == nullptr)
    return nullptr;
  // The builder numbers values in the order of their ops.
  const std::vector<Op> &ops = builder.program().ops;
  const auto op = llvm::partition_point(ops, [&](const Op &op) { return op.results.back() < *id; });
  return op != ops.end() && op->is(opName) && llvm::is_contained(op->results, *id) ? &*op : nullptr;
}

std::optional<double> NodeContext::number(size_t index) const {
  if (staticProduct(shape(index)) != 1)
    return std::nullopt;
  if (const KnownInts *ints = known(index); ints != nullptr && ints->values[0].isFixed())
    return static_cast<double>(ints->values[0].fixed);
  if (const Op *constant = madeBy(index, "constant"); constant != nullptr && isFloat(index))
    return constant->get<Literal>("value").data.as<float>().front();
  return std::nullopt;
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
    return toSizes(*numbers);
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

int64_t NodeContext::axis(int64_t axis, int64_t rank) const {
  if (axis < -rank || axis >= rank)
    throw error("has axis {}, which a tensor of rank {} lacks", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Ints NodeContext::axes(Ints axes, int64_t rank) const {
  for (int64_t &each : axes)
    each = axis(each, rank);
  for (const int64_t each : axes)
    if (llvm::count(axes, each) > 1)
      throw error("lists axis {} twice", each);
  return axes;
}

Dim NodeContext::dim(Size size) const {
  if (size.isFixed())
    return size.fixed;
  if (size.fixed != 0 || size.perExample < 0)
    throw error("needs the size {}*B{:+}, which is no multiple of the batch size B",
                size.perExample, size.fixed);
  return {size.perExample, kBatchSymbol};
}

ValueId NodeContext::floatOf(Size size) const {
  const auto scalar = [&](int64_t number) { return builder.scalar(static_cast<float>(number)); };
  if (size.isFixed())
    return scalar(size.fixed);
  ValueId result = builder.add("batch_size", {});
  if (size.perExample != 1)
    result = builder.add("mul", {result, scalar(size.perExample)});
  return size.fixed == 0 ? result : builder.add("add", {result, scalar(size.fixed)});
}

Operand NodeContext::reshaped(const Shape &shape) const {
  if (const KnownInts *ints = known(0);
      ints != nullptr && isSmall(shape) && staticProduct(shape) == std::ssize(ints->values))
    return KnownInts{.shape = shape, .values = ints->values};
  return builder.reshape(value(0), shape);
}

std::string NodeContext::describe() const { return fmt::format("{} '{}'", node.type, node.name); }

Error NodeContext::errorFrom(const std::string &cause) const {
  return badInput(model.file, "{} {}", describe(), cause)
      .fix("correct the model there, and export it again");
}

} // namespace shardc::ir::onnx
