#include "ir/ops/families.h"

namespace shardc::ir {

static bool isTransposed(const Op &op, size_t index) {
  return op.get<int64_t>(index == 0 ? "transpose_a" : "transpose_b") != 0;
}

static Types matmulType(const OpView &op) {
  Shape a = op.dense(0, DType::F32).shape, b = op.dense(1, DType::F32).shape;
  const auto mismatch = [&] {
    return op.error("cannot multiply {}{} by {}{}", toString(op.operand(0)),
                    isTransposed(op.op, 0) ? " transposed" : "", toString(op.operand(1)),
                    isTransposed(op.op, 1) ? " transposed" : "");
  };
  if (a.size() < 2 || b.size() < 2)
    throw mismatch();
  const bool sharesB = b.size() == 2 && !isTransposed(op.op, 0);
  if (!sharesB && llvm::ArrayRef(a).drop_back(2) != llvm::ArrayRef(b).drop_back(2))
    throw mismatch();
  if (isTransposed(op.op, 0))
    std::swap(a.end()[-2], a.back());
  if (isTransposed(op.op, 1))
    std::swap(b.end()[-2], b.back());
  if (a.back() != b.end()[-2])
    throw mismatch();
  a.back() = b.back();
  return {Type::f32(a)};
}

static void matmulGradient(GradBuilder &builder) {
  const ValueId a = builder.operand(0), b = builder.operand(1), g = builder.resultGradient();
  const bool flipA = isTransposed(builder.op(), 0), flipB = isTransposed(builder.op(), 1);
  const auto times = [&](ValueId x, bool flipX, ValueId y, bool flipY) {
    return builder.add("matmul", {x, y},
                       {{"transpose_a", int64_t{flipX}}, {"transpose_b", int64_t{flipY}}});
  };
  if (builder.wants(0))
    builder.accumulate(0, flipA ? times(b, flipB, g, true) : times(g, false, b, !flipB));
  if (!builder.wants(1))
    return;
  if (builder.typeOf(a).rank() > builder.typeOf(b).rank())
    builder.accumulate(1, builder.add("outer_sum", flipB ? Values{g, a} : Values{a, g}));
  else
    builder.accumulate(1, flipB ? times(g, true, a, flipA) : times(a, !flipA, g, false));
}

static Types outerSumType(const OpView &op) {
  const llvm::ArrayRef<Dim> a = op.dense(0, DType::F32).shape, b = op.dense(1, DType::F32).shape;
  if (a.empty() || b.empty() || a.drop_back() != b.drop_back())
    throw op.error("needs operands that differ only in their last size, but has {} and {}",
                   toString(op.operand(0)), toString(op.operand(1)));
  return {Type::f32({a.back(), b.back()})};
}

OpDefs matmulOps() {
  return {
      {.name = "matmul",
       .summary =
           "Matrix multiplication over the last two axes. The other axes are equal, or `b` is "
           "one matrix for all rows of an untransposed `a`.",
       .operands = {"a", "b"},
       .attributes = {defaulted("transpose_a", int64_t{0}), defaulted("transpose_b", int64_t{0})},
       .linearity = Linearity::Each,
       .type = matmulType,
       .gradient = matmulGradient},
      {.name = "outer_sum",
       .summary = "The outer product of the last axes, summed over all other axes.",
       .operands = {"a", "b"},
       .linearity = Linearity::Each,
       .type = outerSumType},
  };
}

} // namespace shardc::ir
