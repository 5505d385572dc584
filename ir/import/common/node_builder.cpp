#include "ir/import/common/node_builder.h"

#include "ir/core/dataflow.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir {

Operand constantOperand(Builder &builder, const Literal &literal) {
  if (literal.type.dtype == DType::I64 && isSmall(literal.type.shape))
    return KnownInts{.shape = literal.type.shape,
                     .values = KnownInts::of(literal.data.as<int64_t>()).values};
  return builder.add("constant", {}, {{"value", literal}});
}

std::optional<ValueId> materialize(Builder &builder, const KnownInts &known) {
  std::optional<Ints> numbers = known.fixedValues();
  if (!numbers || numbers->empty())
    return std::nullopt;
  const Literal literal{.type = Type::i64(known.shape), .data = Bytes::own(std::move(*numbers))};
  return builder.add("constant", {}, {{"value", literal}});
}

void removeDeadOps(Program &program) {
  const size_t outputs = program.outputs.size();
  for (const ValueId input : program.inputs)
    program.outputs.push_back({.value = input});
  removeDeadCode(program);
  program.outputs.resize(outputs);
}

Shape NodeBuilder::shapeOf(const Operand &operand) const {
  const auto *ints = std::get_if<KnownInts>(&operand);
  return ints != nullptr ? ints->shape : builder.shapeOf(valueOf(operand));
}

bool NodeBuilder::holdsFloats(const Operand &operand) const {
  return std::get_if<KnownInts>(&operand) == nullptr &&
         builder.typeOf(valueOf(operand)).dtype == DType::F32;
}

ValueId NodeBuilder::valueOf(const Operand &operand) const {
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

const Op *NodeBuilder::makerOf(const Operand &operand, OpName opName) const {
  const auto *id = std::get_if<ValueId>(&operand);
  if (id == nullptr)
    return nullptr;
  // The builder numbers values in the order of their ops, of which a few make none.
  const std::vector<Op> &ops = builder.program().ops;
  const auto hasResults = [](const Op &op) { return !op.results.empty(); };
  const auto makerFrom = [&](const Op &op) {
    return std::find_if(ops.begin() + (&op - ops.data()), ops.end(), hasResults);
  };
  const auto first = llvm::partition_point(ops, [&](const Op &op) {
    const auto maker = makerFrom(op);
    return maker != ops.end() && maker->results.back() < *id;
  });
  const auto op = std::find_if(first, ops.end(), hasResults);
  return op != ops.end() && op->is(opName) && llvm::is_contained(op->results, *id) ? &*op : nullptr;
}

std::optional<double> NodeBuilder::numberOf(const Operand &operand) const {
  if (staticProduct(shapeOf(operand)) != 1)
    return std::nullopt;
  if (const auto *ints = std::get_if<KnownInts>(&operand);
      ints != nullptr && ints->values[0].isFixed())
    return static_cast<double>(ints->values[0].fixed);
  if (const Op *constant = makerOf(operand, "constant");
      constant != nullptr && holdsFloats(operand))
    return constant->get<Literal>("value").data.as<float>().front();
  return std::nullopt;
}

int64_t NodeBuilder::axis(int64_t axis, int64_t rank) const {
  if (axis < -rank || axis >= rank)
    throw error("has axis {}, which a tensor of rank {} lacks", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Ints NodeBuilder::axes(Ints axes, int64_t rank) const {
  for (int64_t &each : axes)
    each = axis(each, rank);
  for (const int64_t each : axes)
    if (llvm::count(axes, each) > 1)
      throw error("lists axis {} twice", each);
  return axes;
}

Dim NodeBuilder::dim(Size size) const {
  if (size.isFixed())
    return size.fixed;
  if (size.fixed != 0 || size.perExample < 0)
    throw error("needs the size {}*B{:+}, which is no multiple of the batch size B",
                size.perExample, size.fixed);
  return {size.perExample, kBatchSymbol};
}

ValueId NodeBuilder::floatOf(Size size) const {
  const auto scalar = [&](int64_t number) { return builder.scalar(static_cast<float>(number)); };
  if (size.isFixed())
    return scalar(size.fixed);
  ValueId result = builder.add("batch_size", {});
  if (size.perExample != 1)
    result = builder.add("mul", {result, scalar(size.perExample)});
  return size.fixed == 0 ? result : builder.add("add", {result, scalar(size.fixed)});
}

Operand NodeBuilder::reshape(const Operand &operand, const Shape &shape) const {
  if (const auto *ints = std::get_if<KnownInts>(&operand);
      ints != nullptr && isSmall(shape) && staticProduct(shape) == std::ssize(ints->values))
    return KnownInts{.shape = shape, .values = ints->values};
  return builder.reshape(valueOf(operand), shape);
}

} // namespace shardc::ir
