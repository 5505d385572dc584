#include "ir/core/axes.h"
#include "ir/import/onnx/lowering.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>

namespace shardc::ir::onnx {

/// Reduces over `axes`, which ascend, and drops them.
using Reducer = Term (*)(const Term &, const Ints &axes);

template <typename Step> static Term axisByAxis(Term x, const Ints &axes, const Step &step) {
  for (const int64_t axis : llvm::reverse(axes))
    x = step(x, axis).squeezed(axis);
  return x;
}

static Term reducedSum(const Term &x, const Ints &axes) {
  if (x.isFloat())
    return {x.node(), sumOver(x.node(), x.value(), axes)};
  if (x.known() == nullptr && x.isBoolean())
    return reducedSum(x.floats(), axes).integers();
  return axisByAxis(x, axes, [](const Term &rest, int64_t axis) { return rest.sum(axis); });
}

static Term reducedMean(const Term &x, const Ints &axes) {
  return {x.node(), meanOver(x.node(), x.value(), axes)};
}

static Term reducedMax(const Term &x, const Ints &axes) {
  if (!x.isFloat() && x.known() == nullptr && x.isBoolean())
    return reducedMax(x.floats(), axes).integers();
  return axisByAxis(x, axes, [](const Term &rest, int64_t axis) { return rest.max(axis); });
}

static Term reducedMin(const Term &x, const Ints &axes) {
  if (x.isFloat())
    return -reducedMax(-x, axes);
  if (x.isBoolean())
    return isZero(reducedMax(isZero(x), axes));
  return axisByAxis(x, axes, [](const Term &rest, int64_t at) { return rest.folded("min", at); });
}

static Term reducedProduct(const Term &x, const Ints &axes) {
  return axisByAxis(x, axes, [](const Term &rest, int64_t at) { return rest.folded("mul", at); });
}

static Term reducedSquares(const Term &x, const Ints &axes) { return reducedSum(x * x, axes); }
static Term reducedL1(const Term &x, const Ints &axes) { return reducedSum(magnitude(x), axes); }

static Term reducedL2(const Term &x, const Ints &axes) {
  return normFromSquares(reducedSquares(x, axes));
}

static Term reducedLogSum(const Term &x, const Ints &axes) {
  return reducedSum(x, axes).apply("log");
}

static Shape keepingAxes(Shape shape, const Ints &axes) {
  for (const int64_t axis : axes)
    shape[axis] = 1;
  return shape;
}

static Term reducedLogSumExp(const Term &x, const Ints &axes) {
  const Term highest = reducedMax(x.detached(), axes);
  const Term peak = highest.combine("keep", isLess(magnitude(highest), x.like(kInfinity)));
  return peak + reducedLogSum((x - peak.reshaped(keepingAxes(x.shape(), axes))).apply("exp"), axes);
}

template <Reducer Reduce> static Operands lowerReduction(const NodeContext &c) {
  const Term x = c.term(0);
  Ints axes = c.axes(c.intsFrom(1, "axes").value_or(Ints{}), x.rank());
  if (axes.empty() && c.get<int64_t>("noop_with_empty_axes", 0) == 0)
    axes = axesFrom(0, x.rank());
  std::ranges::sort(axes);
  const Term reduced = Reduce(x, axes);
  return {c.get<int64_t>("keepdims", 1) == 0 ? reduced
                                             : reduced.reshaped(keepingAxes(x.shape(), axes))};
}

template <Reducer Reduce> static Operands lowerGlobalPool(const NodeContext &c) {
  const Term x = c.term(0);
  const Ints axes = axesFrom(2, x.rank());
  return {Reduce(x, axes).reshaped(keepingAxes(x.shape(), axes))};
}

template <Reducer Reduce> static Lowering reduction(std::string_view type) {
  return {.type = type,
          .lower = lowerReduction<Reduce>,
          .maxInputs = 2,
          .attributes = {"axes", "keepdims", "noop_with_empty_axes"}};
}

Lowerings reductionLowerings() {
  return {
      reduction<reducedSum>("ReduceSum"),
      reduction<reducedMean>("ReduceMean"),
      reduction<reducedMax>("ReduceMax"),
      reduction<reducedMin>("ReduceMin"),
      reduction<reducedProduct>("ReduceProd"),
      reduction<reducedSquares>("ReduceSumSquare"),
      reduction<reducedL1>("ReduceL1"),
      reduction<reducedL2>("ReduceL2"),
      reduction<reducedLogSum>("ReduceLogSum"),
      reduction<reducedLogSumExp>("ReduceLogSumExp"),
      {.type = "GlobalAveragePool", .lower = lowerGlobalPool<reducedMean>},
      {.type = "GlobalMaxPool", .lower = lowerGlobalPool<reducedMax>},
  };
}

} // namespace shardc::ir::onnx
