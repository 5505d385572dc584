#include "ir/import/common/einsum.h"
#include "ir/import/onnx/lowering.h"

namespace shardc::ir::onnx {

/// Attention merges [length, batch, width] into a matrix for its last layer, which interleaves the
/// examples. Returns those rows with their axes apart, if the matmul can take them so.
static std::optional<Term> rowsKeptApart(const NodeContext &c) {
  const Term rows = c.term(0);
  std::optional<Term> apart = rows.beforeInterleaving();
  if (!apart || rows.rank() != 2 || c.shape(1).size() != 2 || !isStatic(c.shape(1)) ||
      c.get<int64_t>("transA", 0) != 0 || (c.has(2) && !isStatic(c.shape(2))))
    return std::nullopt;
  const Shape shape = apart->shape();
  const int64_t outside = staticProduct(
      llvm::ArrayRef(shape).take_while([](const Dim &dim) { return dim.isStatic(); }));
  const Dim count = rows.dim(0);
  if (count.factor % outside != 0 || !rows.dim(1).isStatic())
    return std::nullopt;
  return apart->reshaped({outside, Dim(count.factor / outside, count.symbol), rows.dim(1)});
}

static Operands lowerMatMul(const NodeContext &c) {
  const std::optional<Term> apart = rowsKeptApart(c);
  const Matrix a = matrixOf(c, apart.value_or(c.term(0))), b = matrixOf(c, c.input(1));
  const Term product(c, multiplyMatrices(c, a, b));
  return {apart ? product.reshaped({c.term(0).dim(0), product.dim(-1)}) : product};
}

static Operands lowerGemm(const NodeContext &c) {
  if (c.shape(0).size() != 2 || c.shape(1).size() != 2)
    throw c.error("needs two matrices, but has {} and {}", ir::toString(c.shape(0)),
                  ir::toString(c.shape(1)));
  const auto matrix = [&](const Term &term, std::string_view flag) {
    const Matrix plain = matrixOf(c, term);
    return c.get<int64_t>(flag, 0) != 0 ? plain.transposed() : plain;
  };
  const std::optional<Term> apart = rowsKeptApart(c);
  const Matrix a = matrix(apart.value_or(c.term(0)), "transA"), b = matrix(c.term(1), "transB");
  Term result = Term(c, multiplyMatrices(c, a, b)) * c.get("alpha", 1.0F);
  const Shape shape{apart ? c.term(0).dim(0) : result.dim(0), result.dim(-1)};
  if (c.has(2) && broadcastShapes(shape, c.shape(2)) != shape)
    throw c.error("cannot add {} to a matrix product of shape {}", ir::toString(c.shape(2)),
                  ir::toString(shape));
  if (c.has(2))
    result = result + c.term(2) * c.get("beta", 1.0F);
  return {result.reshaped(shape)};
}

static Operands lowerEinsum(const NodeContext &c) {
  Terms operands{c.term(0)};
  for (size_t index = 1; index < c.inputCount(); ++index)
    operands.push_back(c.term(index));
  return {einsum(c.require<std::string>("equation"), operands)};
}

Lowerings matmulLowerings() {
  return {
      {.type = "Einsum", .lower = lowerEinsum, .maxInputs = kAnyNumber, .attributes = {"equation"}},
      {.type = "MatMul", .lower = lowerMatMul, .maxInputs = 2},
      {.type = "Gemm",
       .lower = lowerGemm,
       .maxInputs = 3,
       .attributes = {"alpha", "beta", "transA", "transB"}},
  };
}

} // namespace shardc::ir::onnx
