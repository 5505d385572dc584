#include "ir/import/onnx/lowering.h"

namespace shardc::ir::onnx {

static Operands lowerMatMul(const NodeContext &c) {
  const Matrix a = matrixOf(c, c.input(0)), b = matrixOf(c, c.input(1));
  return {multiplyMatrices(c, a, b)};
}

static Operands lowerGemm(const NodeContext &c) {
  if (c.shape(0).size() != 2 || c.shape(1).size() != 2)
    throw c.error("needs two matrices, but has {} and {}", ir::toString(c.shape(0)),
                  ir::toString(c.shape(1)));
  const auto matrix = [&](size_t index, std::string_view flag) {
    const Matrix plain = matrixOf(c, c.input(index));
    return c.get<int64_t>(flag, 0) != 0 ? plain.transposed() : plain;
  };
  const auto scaled = [&](ValueId value, std::string_view attribute) {
    const float factor = c.get(attribute, 1.0F);
    return factor == 1 ? value : c.builder.add("mul", {value, c.builder.scalar(factor)});
  };
  const Matrix a = matrix(0, "transA"), b = matrix(1, "transB");
  const ValueId product = scaled(multiplyMatrices(c, a, b), "alpha");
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
