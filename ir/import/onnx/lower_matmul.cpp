#include "ir/import/onnx/lowering.h"

#include <llvm/ADT/STLExtras.h>

#include <numeric>

namespace shardc::ir::onnx {

namespace {

/// An operand of a product: `value`, or `value` with its last two axes swapped.
struct Matrix {
  ValueId value;
  bool isTransposed = false;

  Matrix transposed() const { return {.value = value, .isTransposed = !isTransposed}; }
};

} // namespace

static Ints lastTwoSwapped(size_t rank) {
  Ints order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[rank - 2], order[rank - 1]);
  return order;
}

/// Looks through a Transpose, which the product then does for free. The rank must be 2 or more.
static Matrix matrixOf(const NodeContext &c, size_t index) {
  const Op *transpose = c.madeBy(index, "transpose");
  if (transpose != nullptr &&
      transpose->get<Ints>("order") == lastTwoSwapped(c.shape(index).size()))
    return {.value = transpose->operands[0], .isTransposed = true};
  return {.value = c.value(index)};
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

static ValueId broadcastProduct(const NodeContext &c, Matrix a, Matrix b) {
  Builder &builder = c.builder;
  const Shape left = builder.shapeOf(a.value), right = builder.shapeOf(b.value);
  // One matrix for a whole stack is a single large product, and is never copied.
  if (left.size() > 2 && right.size() == 2)
    return addMatmul(builder, {.value = untransposed(builder, a)}, b);
  if (left.size() == 2 && right.size() > 2)
    return untransposed(builder, {.value = broadcastProduct(c, b.transposed(), a.transposed()),
                                  .isTransposed = true});

  const std::optional<Shape> stack = broadcastShapes(llvm::ArrayRef(left).drop_back(2).vec(),
                                                     llvm::ArrayRef(right).drop_back(2).vec());
  if (!stack)
    throw c.error("cannot multiply {} by {}", ir::toString(c.shape(0)), ir::toString(c.shape(1)));
  for (Matrix *matrix : {&a, &b}) {
    const Shape own = builder.shapeOf(matrix->value);
    Shape shape = *stack;
    llvm::append_range(shape, llvm::ArrayRef(own).take_back(2));
    matrix->value = builder.broadcast(matrix->value, shape);
  }
  return addMatmul(builder, a, b);
}

static Operands lowerMatMul(const NodeContext &c) {
  const Shape left = c.shape(0), right = c.shape(1);
  if (left.empty() || right.empty() || left.back() != right.end()[right.size() == 1 ? -1 : -2])
    throw c.error("cannot multiply {} by {}", ir::toString(left), ir::toString(right));
  // A vector is a row on the left and a column on the right, and loses that axis afterwards.
  const bool isRow = left.size() == 1, isColumn = right.size() == 1;
  const Matrix a =
      isRow ? Matrix{.value = c.builder.reshape(c.value(0), {1, left[0]})} : matrixOf(c, 0);
  const Matrix b =
      isColumn ? Matrix{.value = c.builder.reshape(c.value(1), {right[0], 1})} : matrixOf(c, 1);
  const ValueId product = broadcastProduct(c, a, b);
  Shape shape = c.builder.shapeOf(product);
  if (isRow)
    shape.erase(shape.end() - 2);
  if (isColumn)
    shape.pop_back();
  return {c.builder.reshape(product, shape)};
}

static Operands lowerGemm(const NodeContext &c) {
  if (c.shape(0).size() != 2 || c.shape(1).size() != 2)
    throw c.error("needs two matrices, but has {} and {}", ir::toString(c.shape(0)),
                  ir::toString(c.shape(1)));
  const auto matrix = [&](size_t index, std::string_view flag) {
    return c.get<int64_t>(flag, 0) != 0 ? matrixOf(c, index).transposed() : matrixOf(c, index);
  };
  const auto scaled = [&](ValueId value, std::string_view attribute) {
    const float factor = c.get(attribute, 1.0F);
    return factor == 1 ? value : c.builder.add("mul", {value, c.builder.scalar(factor)});
  };
  const Matrix a = matrix(0, "transA"), b = matrix(1, "transB");
  const ValueId product = scaled(addMatmul(c.builder, a, b), "alpha");
  if (!c.has(2))
    return {product};
  if (const Shape shape = c.builder.shapeOf(product); broadcastShapes(shape, c.shape(2)) != shape)
    throw c.error("cannot add {} to a product of shape {}", ir::toString(c.shape(2)),
                  ir::toString(shape));
  return {c.builder.add("add", {product, scaled(c.value(2), "beta")})};
}

Lowerings matmulLowerings() {
  return {
      {.type = "MatMul", .lower = lowerMatMul, .maxInputs = 2},
      {.type = "Gemm",
       .lower = lowerGemm,
       .maxInputs = 3,
       .attributes = {"alpha", "beta", "transA", "transB"}},
  };
}

} // namespace shardc::ir::onnx
