#include "ir/core/axes.h"
#include "ir/core/ragged.h"
#include "ir/import/common/lowering.h"
#include "ir/support/enum_names.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir {

static Ints lastTwoSwapped(size_t rank) { return orderSwapping(rank, rank - 2, rank - 1); }

Matrix matrixOf(const NodeBuilder &c, const Operand &operand) {
  const size_t rank = c.shapeOf(operand).size();
  const Op *transpose = c.makerOf(operand, "transpose");
  if (transpose != nullptr && rank >= 2 && transpose->get<Ints>("order") == lastTwoSwapped(rank))
    return {.value = transpose->operands[0], .isTransposed = true};
  return {.value = c.valueOf(operand)};
}

static Shape shapeOf(const Builder &builder, Matrix matrix) {
  Shape shape = builder.shapeOf(matrix.value);
  if (matrix.isTransposed && shape.size() >= 2)
    std::swap(shape.end()[-2], shape.back());
  return shape;
}

static ValueId untransposed(Builder &builder, Matrix matrix) {
  if (!matrix.isTransposed)
    return matrix.value;
  const Ints order = lastTwoSwapped(builder.shapeOf(matrix.value).size());
  return builder.add("transpose", {matrix.value}, {{"order", order}});
}

static ValueId addMatmul(Builder &builder, Matrix a, Matrix b) {
  return builder.add(
      "matmul", {a.value, b.value},
      {{"transpose_a", int64_t{a.isTransposed}}, {"transpose_b", int64_t{b.isTransposed}}});
}

static ValueId broadcastProduct(const NodeBuilder &c, Matrix a, Matrix b) {
  Builder &builder = c.builder;
  const Shape left = builder.shapeOf(a.value), right = builder.shapeOf(b.value);
  // A stack times one matrix is a single large matmul, and the matrix is never copied.
  if (left.size() > 2 && right.size() == 2)
    return addMatmul(builder, {.value = untransposed(builder, a)}, b);
  if (left.size() == 2 && right.size() > 2)
    return untransposed(builder, {.value = broadcastProduct(c, b.transposed(), a.transposed()),
                                  .isTransposed = true});

  const std::optional<Shape> stack = broadcastShapes(llvm::ArrayRef(left).drop_back(2).vec(),
                                                     llvm::ArrayRef(right).drop_back(2).vec());
  if (!stack)
    throw c.error("cannot multiply {} by {}", toString(shapeOf(builder, a)),
                  toString(shapeOf(builder, b)));
  for (Matrix *matrix : {&a, &b}) {
    const Shape own = builder.shapeOf(matrix->value);
    Shape shape = *stack;
    llvm::append_range(shape, llvm::ArrayRef(own).take_back(2));
    matrix->value = builder.broadcast(matrix->value, shape);
  }
  return addMatmul(builder, a, b);
}

ValueId multiplyMatrices(const NodeBuilder &c, Matrix a, Matrix b) {
  const Shape left = shapeOf(c.builder, a), right = shapeOf(c.builder, b);
  if (left.empty() || right.empty() || left.back() != right.end()[right.size() == 1 ? -1 : -2])
    throw c.error("cannot multiply {} by {}", toString(left), toString(right));
  // A vector is a row on the left and a column on the right, and loses that axis afterwards.
  const bool isRow = left.size() == 1, isColumn = right.size() == 1;
  if (isRow)
    a = {.value = c.builder.reshape(a.value, {1, left[0]})};
  if (isColumn)
    b = {.value = c.builder.reshape(b.value, {right[0], 1})};
  const ValueId product = broadcastProduct(c, a, b);
  Shape shape = c.builder.shapeOf(product);
  if (isRow)
    shape.erase(shape.end() - 2);
  if (isColumn)
    shape.pop_back();
  return c.builder.reshape(product, shape);
}

KnownInts fold(const NodeBuilder &c, SizeOp operation, const KnownInts &a, const KnownInts &b,
               const Shape &shape) {
  KnownInts result{.shape = shape};
  const std::vector<Size> lefts = a.stretchedTo(shape), rights = b.stretchedTo(shape);
  for (const auto [left, right] : llvm::zip(lefts, rights)) {
    const std::optional<Size> size = operation(left, right);
    if (!size && left.isFixed() && right.isFixed())
      throw c.error("has no 64-bit result for {} and {}", left.fixed, right.fixed);
    if (!size)
      throw c.error("has a result that is not linear in the batch size");
    result.values.push_back(*size);
  }
  return result;
}

ValueId floatsOf(const NodeBuilder &c, const KnownInts &known) {
  const std::optional<Ints> numbers = known.fixedValues();
  if (numbers) {
    const Literal literal{.type = Type::f32(known.shape),
                          .data = Bytes::own(std::vector<float>(numbers->begin(), numbers->end()))};
    return c.builder.add("constant", {}, {{"value", literal}});
  }
  Values parts;
  for (const Size &size : known.values)
    parts.push_back(c.floatOf(size));
  if (parts.size() == 1)
    return c.builder.reshape(parts[0], known.shape);
  for (ValueId &part : parts)
    part = c.builder.reshape(part, {Dim(1)});
  return c.builder.reshape(c.builder.add("concat", parts, {{"axis", int64_t{0}}}), known.shape);
}

Operand wrapped(const NodeBuilder &c, const Operand &operand, int64_t bits, bool isSigned) {
  const auto *known = std::get_if<KnownInts>(&operand);
  if (known == nullptr)
    return c.builder.add("wrap", {c.valueOf(operand)},
                         {{"bits", bits}, {"signed", int64_t{isSigned}}});
  KnownInts result = *known;
  const int64_t range = int64_t{1} << bits;
  for (Size &size : result.values)
    if (size.isFixed()) {
      size.fixed &= range - 1;
      size.fixed -= isSigned && size.fixed >= range / 2 ? range : 0;
    }
  return result;
}

ValueId sumOver(const NodeBuilder &c, ValueId value, const Ints &axes) {
  return axes.empty() ? value : c.builder.add("reduce_sum", {value}, {{"axes", axes}});
}

ValueId meanOver(const NodeBuilder &c, ValueId value, const Ints &axes) {
  const Shape shape = c.builder.shapeOf(value);
  ValueId mean = sumOver(c, value, axes);
  int64_t fixedCount = 1;
  for (const int64_t axis : axes) {
    fixedCount *= shape[axis].factor;
    if (shape[axis].symbol == kBatchSymbol)
      mean = c.builder.add("div", {mean, c.floatOf({.perExample = 1})});
    else if (!shape[axis].isStatic())
      throw c.error("takes a mean over the rows of a ragged value")
          .fix("pool each example's rows first, and take the mean over the examples");
  }
  return fixedCount == 1 ? mean : c.builder.add("div", {mean, c.floatOf({.fixed = fixedCount})});
}

std::optional<ValueId> lengthsFor(const Program &program, const Dim &count) {
  for (const auto [values, lengths] : raggedInputs(program))
    if (program.typeOf(values).shape.front() == count)
      return lengths;
  return std::nullopt;
}

/// A key for each of `count` rows, which are the examples or the elements of their lists.
static ValueId keysFor(Builder &builder, const Dim &count) {
  const std::optional<ValueId> lengths = lengthsFor(builder.program(), count);
  return builder.add("example_keys", lengths ? Values{*lengths} : Values{},
                     {{"count", count.symbol}});
}

ValueId dropout(const NodeBuilder &c, ValueId value, double rate, const std::string &name) {
  if (rate == 0)
    return value;
  Builder &builder = c.builder;
  const Attributes attributes{{"rate", rate}, {"name", name}};
  const Shape shape = builder.shapeOf(value);
  const auto varying = llvm::find_if(shape, [](const Dim &dim) { return !dim.isStatic(); });
  if (varying == shape.end())
    return builder.add("dropout", {value, builder.add("step_count", {})}, attributes);
  if (!product(shape))
    throw c.error("drops elements of {}, which pairs the examples of a batch", toString(shape))
        .fix("apply dropout before the examples are paired");

  // The draws are by example, so each example's elements must lie together.
  const size_t axis = varying - shape.begin();
  const ValueId examplesFirst = swapAxes(builder, value, 0, axis);
  const Dim count(1, varying->symbol);
  const ValueId rows = builder.reshape(examplesFirst, {count, staticProduct(shape)});
  const ValueId kept = builder.add("dropout", {rows, keysFor(builder, count)}, attributes);
  return swapAxes(builder, builder.reshape(kept, builder.shapeOf(examplesFirst)), 0, axis);
}

ValueId randomNumbers(const NodeBuilder &c, const Shape &shape, Distribution kind,
                      const std::string &name, const Values &count) {
  if (!product(shape))
    throw c.error("draws {}, which pairs the examples of a batch", toString(shape))
        .fix("draw before the examples are paired");
  Builder &builder = c.builder;
  const auto varying = llvm::find_if(shape, [](const Dim &dim) { return !dim.isStatic(); });
  const bool isShared = varying == shape.end();
  Values operands{isShared ? builder.add("step_count", {})
                           : keysFor(builder, {1, varying->symbol})};
  llvm::append_range(operands, count);
  const ValueId rows = builder.add(
      "random", operands,
      {{"kind", std::string(nameOf(kind))}, {"width", staticProduct(shape)}, {"name", name}});
  if (isShared)
    return builder.reshape(rows, shape);
  const size_t axis = varying - shape.begin();
  Shape examplesFirst = shape;
  std::swap(examplesFirst.front(), examplesFirst[axis]);
  return swapAxes(builder, builder.reshape(rows, examplesFirst), 0, axis);
}

} // namespace shardc::ir
