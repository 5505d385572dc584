// Ops that make a tensor from numbers or shapes, or pass one on.
#include "ir/import/paddle/lowering.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include <cmath>

namespace shardc::ir::paddle {

static Operand convert(const NodeContext &c, const Operand &operand, VarType dtype) {
  if (holdsIntegers(dtype))
    return Term(c, operand).integers();
  const ValueId floats = c.floats(operand);
  return dtype == VarType::Bool ? c.differs(floats, c.scalar(0)) : floats;
}

static Operands lowerCast(const NodeContext &c) {
  return {convert(c, c.input(), dtypeOf(c, "out_dtype"))};
}

/// The scalar that a fill op repeats. `str_value` has the digits that `value` may lack.
static Operand fillValue(const NodeContext &c, VarType dtype) {
  if (c.has("ValueTensor"))
    return convert(c, c.reshape(c.input("ValueTensor"), {}), dtype);
  const auto text = c.node.get<std::string>("str_value");
  if (int64_t whole = 0; holdsIntegers(dtype) && !llvm::StringRef(text).getAsInteger(10, whole))
    return KnownInts{.values = {{.fixed = whole}}};
  double number = 0;
  if (text.empty() || llvm::StringRef(text).getAsDouble(number))
    number = c.number("value", 0);
  if (!holdsIntegers(dtype))
    return c.scalar(dtype == VarType::Bool && number != 0 ? 1 : number);
  if (std::isnan(number) || std::abs(number) >= 0x1p63)
    throw c.error("cannot make an integer of {}", number);
  return KnownInts{.values = {{.fixed = static_cast<int64_t>(number)}}};
}

static Operand fill(const NodeContext &c, const Shape &shape, VarType dtype) {
  const Operand element = fillValue(c, dtype);
  if (const auto *known = std::get_if<KnownInts>(&element); known != nullptr && isSmall(shape))
    return KnownInts{.shape = shape, .values = known->stretchedTo(shape)};
  // This stays a constant, since it may serve as an attribute.
  if (const std::optional<double> number = c.numberOf(element); number && shape == Shape{1}) {
    Literal literal = Literal::scalar(static_cast<float>(*number));
    literal.type.shape = shape;
    return constantOperand(c.builder, literal);
  }
  return c.builder.broadcast(c.valueOf(element), shape);
}

static Shape shapeAttribute(const NodeContext &c) {
  Shape shape;
  for (const Size &size : c.sizes("shape", {"ShapeTensor", "ShapeTensorList"}))
    shape.push_back(c.dim(size));
  return shape;
}

static Operands lowerFillConstant(const NodeContext &c) {
  return {fill(c, shapeAttribute(c), dtypeOf(c, "dtype"))};
}

static Operands lowerFillBatchSizeLike(const NodeContext &c) {
  Shape shape = shapeAttribute(c);
  shape[c.axis(c.integer("output_dim_idx", 0), std::ssize(shape))] =
      c.shape("Input")[c.axis(c.integer("input_dim_idx", 0), c.rank("Input"))];
  // For a ragged input, Paddle takes the number of examples.
  if (c.lengthsOf(c.input("Input")) && c.integer("input_dim_idx", 0) == 0)
    std::ranges::replace(shape, c.shape("Input").front(), Dim::batch());
  return {fill(c, shape, dtypeOf(c, "dtype"))};
}

static Operands lowerFillLike(const NodeContext &c) {
  const VarType own = c.holdsFloats(c.input()) ? VarType::Float32 : VarType::Int64;
  return {fill(c, c.shape(), c.integer("dtype", -1) == -1 ? own : dtypeOf(c, "dtype"))};
}

static Operands lowerAssignValue(const NodeContext &c) {
  const Shape shape = shapeAttribute(c);
  std::vector<double> reals;
  Ints wholes;
  for (const char *key : {"fp32_values", "int32_values", "int64_values", "bool_values"}) {
    llvm::append_range(reals, c.node.get<std::vector<double>>(key));
    llvm::append_range(wholes, c.node.get<Ints>(key));
  }
  const VarType dtype = dtypeOf(c, "dtype");
  if (dtype == VarType::Bool)
    reals.assign(wholes.begin(), wholes.end());
  const int64_t count = holdsIntegers(dtype) ? std::ssize(wholes) : std::ssize(reals);
  if (shapeProblem(shape) || count != staticProduct(shape))
    throw c.error("has {} values for the shape {}", count, toString(shape));
  const Literal literal =
      holdsIntegers(dtype)
          ? Literal{.type = Type::i64(shape), .data = Bytes::own(std::move(wholes))}
          : Literal{.type = Type::f32(shape),
                    .data = Bytes::own(std::vector<float>(reals.begin(), reals.end()))};
  return {constantOperand(c.builder, literal)};
}

static Size sizeOf(const NodeContext &c, const Dim &dim) {
  if (!dim.isStatic() && dim.symbol != kBatchSymbol)
    throw c.error("counts the rows of a ragged value").fix("pool each example's rows first");
  return Size::of(dim);
}

static Operands lowerShape(const NodeContext &c) {
  std::vector<Size> sizes;
  for (const Dim &dim : c.shape("Input"))
    sizes.push_back(sizeOf(c, dim));
  return {KnownInts::list(std::move(sizes))};
}

static Operands lowerSize(const NodeContext &c) {
  const Dim elements = mergeAxes(c, c.shape("Input"), 0, c.rank("Input")).front();
  return {KnownInts{.values = {sizeOf(c, elements)}}};
}

static Operands lowerOneHot(const NodeContext &c) {
  Shape shape = c.shape();
  if (c.node.type == "one_hot" && !shape.empty())
    shape.pop_back();
  const ValueId rows =
      c.oneHot(c.builder.reshape(c.value(), shape), c.integer("depth", 0, {"depth_tensor"}));
  return {convert(c, rows, dtypeOf(c, "dtype"))};
}

static Operands lowerAssign(const NodeContext &c) { return {c.input()}; }
static Operands lowerPrint(const NodeContext &c) { return {c.input("In")}; }

static Operands lowerDetach(const NodeContext &c) {
  return {c.holdsFloats(c.input()) ? c.fixed(c.input()) : c.input()};
}

static Operands lowerDropout(const NodeContext &c) {
  const double probability = c.number("dropout_prob", 0.5);
  const bool upscales = c.node.get<std::string>("dropout_implementation") == "upscale_in_train";
  const ValueId kept =
      c.flag("is_test") ? c.value() : dropout(c, c.value(), probability, c.drawName());
  return {c.times(kept, upscales ? 1 : 1 - probability)};
}

Lowerings constantLowerings() {
  return {
      {.type = "cast", .lower = lowerCast},
      {.type = "fill_constant",
       .lower = lowerFillConstant,
       .inputs = {"ShapeTensor", "ShapeTensorList", "ValueTensor"}},
      {.type = "fill_constant_batch_size_like",
       .lower = lowerFillBatchSizeLike,
       .inputs = {"Input"}},
      {.type = "fill_any_like", .lower = lowerFillLike},
      {.type = "fill_zeros_like", .lower = lowerFillLike},
      {.type = "assign_value", .lower = lowerAssignValue},
      {.type = "shape", .lower = lowerShape, .inputs = {"Input"}},
      {.type = "size", .lower = lowerSize, .inputs = {"Input"}},
      {.type = "one_hot", .lower = lowerOneHot, .inputs = {"X", "depth_tensor"}},
      {.type = "one_hot_v2", .lower = lowerOneHot, .inputs = {"X", "depth_tensor"}},
      {.type = "assign", .lower = lowerAssign},
      {.type = "print", .lower = lowerPrint, .inputs = {"In"}},
      {.type = "share_data", .lower = lowerDetach},
      {.type = "dropout", .lower = lowerDropout, .inputs = {"X", "Seed"}},
  };
}

} // namespace shardc::ir::paddle
