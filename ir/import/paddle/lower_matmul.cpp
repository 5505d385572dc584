#include "ir/import/common/einsum.h"
#include "ir/import/paddle/lowering.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir::paddle {

static Operands lowerMatmul(const NodeContext &c) {
  if (c.integer("head_number", 1) != 1)
    throw c.error("has several heads, which shardc does not support");
  const Operands both = c.aligned({c.input("X"), c.input("Y")});
  const auto matrix = [&](const Operand &operand, std::string_view flag, std::string_view oldFlag) {
    const Matrix plain = matrixOf(c, operand);
    return c.flag(flag) || c.flag(oldFlag) ? plain.transposed() : plain;
  };
  const Matrix x = matrix(both[0], "trans_x", "transpose_X");
  const Matrix y = matrix(both[1], "trans_y", "transpose_Y");
  if (c.node.type == "matmul" &&
      ((x.isTransposed && c.rank("X") == 1) || (y.isTransposed && c.rank("Y") == 1)))
    throw c.error("transposes a vector").fix("give the vector a second axis with unsqueeze");
  return {c.times(multiplyMatrices(c, x, y), c.number("alpha", 1))};
}

/// Flattens X and Y to matrices, each at its own axis, and gives the outer axes back afterwards.
static Operands lowerMul(const NodeContext &c) {
  const Shape x = c.shape("X"), y = c.shape("Y");
  const int64_t xAxis = c.integer("x_num_col_dims", 1), yAxis = c.integer("y_num_col_dims", 1);
  if (xAxis < 1 || xAxis >= std::ssize(x) || yAxis < 1 || yAxis >= std::ssize(y))
    throw c.error("cannot flatten {} at axis {} and {} at axis {}", toString(x), xAxis, toString(y),
                  yAxis);
  const Shape left = mergeAxes(c, x, xAxis, std::ssize(x));
  const Shape right = mergeAxes(c, mergeAxes(c, y, yAxis, std::ssize(y)), 0, yAxis);
  const ValueId product = multiplyMatrices(c, {.value = c.builder.reshape(c.value("X"), left)},
                                           {.value = c.builder.reshape(c.value("Y"), right)});
  Shape shape(x.begin(), x.begin() + xAxis);
  llvm::append_range(shape, llvm::drop_begin(y, yAxis));
  return {c.builder.reshape(product, shape)};
}

static Operands lowerDot(const NodeContext &c) {
  const Operands both = c.aligned({c.input("X"), c.input("Y")});
  const ValueId products = c.add("mul", {c.valueOf(both[0]), c.valueOf(both[1])});
  // The result kept its last axis before 2.5.
  const Variable *declared = c.declaredOutput();
  if (declared != nullptr && std::ssize(declared->dims) == c.rank())
    return {c.rowSums(products)};
  return {sumOver(c, products, {c.rank() - 1})};
}

static Operands lowerEinsum(const NodeContext &c) {
  Terms operands;
  for (const Operand &operand : c.aligned(c.all("Operands")))
    operands.emplace_back(c, operand);
  return {einsum(c.node.get<std::string>("equation"), operands)};
}

Lowerings matmulLowerings() {
  const std::vector<std::string_view> inputs{"X", "Y"};
  return {
      {.type = "matmul", .lower = lowerMatmul, .inputs = inputs},
      {.type = "matmul_v2", .lower = lowerMatmul, .inputs = inputs},
      {.type = "bmm", .lower = lowerMatmul, .inputs = inputs},
      {.type = "mul", .lower = lowerMul, .inputs = inputs},
      {.type = "einsum", .lower = lowerEinsum, .inputs = {"Operands"}},
      {.type = "dot", .lower = lowerDot, .inputs = inputs},
  };
}

} // namespace shardc::ir::paddle
