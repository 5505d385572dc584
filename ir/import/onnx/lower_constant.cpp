// Ops that give constants and sizes, and change a tensor's type.
#include "ir/import/onnx/lowering.h"
#include "ir/import/onnx/torch_call.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace shardc::ir::onnx {

template <typename T> static Tensor tensorOf(std::vector<T> values, const Ints &dims) {
  return {.type = std::is_same_v<T, float> ? ElementType::Float32 : ElementType::Int64,
          .dims = dims,
          .data = Bytes::own(std::move(values))};
}

static Tensor constantTensor(const NodeContext &c) {
  if (const auto *number = c.find<float>("value_float"))
    return tensorOf<float>({*number}, {});
  if (const auto *number = c.find<int64_t>("value_int"))
    return tensorOf<int64_t>({*number}, {});
  if (const auto *list = c.find<std::vector<float>>("value_floats"))
    return tensorOf(*list, {std::ssize(*list)});
  if (const auto *list = c.find<Ints>("value_ints"))
    return tensorOf(*list, {std::ssize(*list)});
  return c.require<Tensor>("value");
}

static Operands lowerIdentity(const NodeContext &c) {
  if (isDetach(c.node) && c.isFloat(0))
    return {c.builder.add("stop_gradient", {c.value(0)})};
  return {c.input(0)};
}

static Operands lowerConstant(const NodeContext &c) {
  return {constantOperand(c.builder, c.loader.load(constantTensor(c), c.describe()))};
}

static Operands lowerShape(const NodeContext &c) {
  const Shape shape = c.shape(0);
  const int64_t rank = std::ssize(shape);
  const auto clamped = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  std::vector<Size> sizes;
  const int64_t end = clamped(c.get("end", rank));
  for (int64_t axis = clamped(c.get<int64_t>("start", 0)); axis < end; ++axis)
    sizes.push_back(Size::of(shape[axis]));
  return {KnownInts::list(std::move(sizes))};
}

static Operands lowerSize(const NodeContext &c) {
  const std::optional<Dim> elements = product(c.shape(0));
  if (!elements)
    throw c.error("cannot count the elements of {}", ir::toString(c.shape(0)));
  return {KnownInts{.values = {Size::of(*elements)}}};
}

static Operand truncated(const NodeContext &c, const Literal &floats) {
  Ints numbers;
  for (const float number : floats.data.as<float>()) {
    if (!(std::abs(number) < 0x1p63F))
      throw c.error("cannot make an integer of {}", number);
    numbers.push_back(static_cast<int64_t>(number));
  }
  return constantOperand(
      c.builder, {.type = Type::i64(floats.type.shape), .data = Bytes::own(std::move(numbers))});
}

static Operand cast(const NodeContext &c, ElementType to) {
  if (c.isFloat(0) ? to == ElementType::Float32 : isInteger(to))
    return c.input(0);
  if (const KnownInts *known = c.known(0); known != nullptr && to == ElementType::Float32)
    return floatsOf(c, *known);
  if (const Op *constant = c.makerOf(c.input(0), "constant"); constant != nullptr && isInteger(to))
    return truncated(c, constant->get<Literal>("value"));
  throw c
      .error("turns {} into {}, which this version cannot do", c.isFloat(0) ? "floats" : "integers",
             toString(to))
      .fix("compute in float32, and give each input the type in which the model uses it");
}

static Operands lowerCast(const NodeContext &c) {
  const auto to = c.require<int64_t>("to");
  return {
      cast(c, std::in_range<int32_t>(to) ? static_cast<ElementType>(to) : ElementType::Undefined)};
}

static Operands lowerCastLike(const NodeContext &c) {
  return {cast(c, c.isFloat(1) ? ElementType::Float32 : ElementType::Int64)};
}

Lowerings constantLowerings() {
  return {
      {.type = "Constant",
       .lower = lowerConstant,
       .maxInputs = 0,
       .attributes = {"value", "value_float", "value_floats", "value_int", "value_ints"}},
      {.type = "Identity", .lower = lowerIdentity},
      {.type = "Shape", .lower = lowerShape, .attributes = {"start", "end"}},
      {.type = "Size", .lower = lowerSize},
      // `saturate` concerns 8-bit floats only.
      {.type = "Cast", .lower = lowerCast, .attributes = {"to", "saturate"}},
      {.type = "CastLike", .lower = lowerCastLike, .maxInputs = 2, .attributes = {"saturate"}},
  };
}

} // namespace shardc::ir::onnx
