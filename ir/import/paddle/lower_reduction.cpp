#include "ir/core/axes.h"
#include "ir/import/paddle/lowering.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace shardc::ir::paddle {

static Ints allAxes(const NodeContext &c) { return axesFrom(0, c.rank()); }

/// The axes to reduce, ascending.
static Ints reducedAxes(const NodeContext &c) {
  const Ints given = c.ints("dim");
  if (given.empty() || c.flag("reduce_all") || c.rank() == 0)
    return allAxes(c);
  Ints axes = c.axes(given, c.rank());
  std::ranges::sort(axes);
  return axes;
}

static ValueId withKeptAxes(const NodeContext &c, ValueId reduced, const Ints &axes) {
  if (!c.flag("keep_dim") && !c.flag("keepdim"))
    return reduced;
  Shape shape = c.shape();
  for (const int64_t axis : axes)
    shape[axis] = 1;
  return c.builder.reshape(reduced, shape);
}

/// Only floats are summed over a batch. They hold the sums of one byte of each integer exactly.
static ValueId sumOfIntegers(const NodeContext &c, ValueId rest, const Ints &axes, int bytes) {
  constexpr double kByte = 256;
  const auto sumOf = [&](ValueId small) {
    return c.add("to_int", {sumOver(c, c.floats(small), axes)});
  };
  if (bytes == 1)
    return sumOf(rest);
  const ValueId higher = c.add("div", {rest, c.constantLike(rest, kByte)});
  const ValueId lowest = sumOf(c.add("sub", {rest, c.times(higher, kByte)}));
  return c.add("add", {lowest, c.times(sumOfIntegers(c, higher, axes, bytes - 1), kByte)});
}

/// Booleans are held as floats, which count them exactly.
static Operands lowerReduceSum(const NodeContext &c) {
  const Ints axes = reducedAxes(c);
  if (!c.holdsFloats(c.input()))
    return {withKeptAxes(c, sumOfIntegers(c, c.value(), axes, sizeof(int64_t)), axes)};
  const ValueId sum = withKeptAxes(c, sumOver(c, c.value(), axes), axes);
  const Variable *declared = c.declaredOutput();
  const bool isWhole = declared != nullptr &&
                       (declared->dtype == VarType::Int32 || declared->dtype == VarType::Int64);
  return {isWhole ? c.add("to_int", {sum}) : sum};
}

static Operands lowerReduceMean(const NodeContext &c) {
  const Ints axes = reducedAxes(c);
  return {withKeptAxes(c, meanOver(c, c.value(), axes), axes)};
}

/// In Paddle 3, the elements that tie for the maximum share its gradient.
static ValueId rowMaxima(const NodeContext &c, ValueId rows) {
  const ValueId most = c.add("row_max", {rows});
  if (!c.graph.program.isPir)
    return most;
  const ValueId plain = c.fixed(most), ties = c.rowSums(c.add("equal", {rows, plain}));
  const ValueId zeros = c.add("sub", {most, plain});
  // An infinite maximum would turn that difference into a NaN.
  const ValueId isFinite = c.add("equal", {c.fixed(zeros), c.scalar(0)});
  return c.add("add", {plain, c.add("keep", {c.add("div", {zeros, ties}), isFinite})});
}

static Operands lowerReduceMaxOrMin(const NodeContext &c) {
  const Ints axes = reducedAxes(c);
  Ints order = allAxes(c);
  std::erase_if(order, [&](int64_t axis) { return llvm::is_contained(axes, axis); });
  llvm::append_range(order, axes);
  for (const int64_t axis : axes)
    fixedExtent(c, c.shape(), axis);
  ValueId x = c.value();
  if (!std::ranges::is_sorted(order))
    x = c.add("transpose", {x}, {{"order", order}});
  Shape shape = mergeAxes(c, c.shapeOf(x), c.rank() - std::ssize(axes), c.rank());
  const double sign = c.node.type == "reduce_max" ? 1 : -1;
  x = c.times(rowMaxima(c, c.times(c.builder.reshape(x, shape), sign)), sign);
  shape.pop_back();
  return {withKeptAxes(c, c.builder.reshape(x, shape), axes)};
}

static Operands lowerReduceProduct(const NodeContext &c) {
  const Ints axes = reducedAxes(c);
  Term x = c.term();
  for (const int64_t axis : llvm::reverse(axes))
    x = x.folded("mul", axis).squeezed(axis);
  return {c.flag("keep_dim") ? Operand(withKeptAxes(c, x.value(), axes)) : Operand(x)};
}

static Operands lowerSquaredNorm(const NodeContext &c) {
  return {sumOver(c, c.add("mul", {c.value(), c.value()}), allAxes(c))};
}

static Operands lowerPNorm(const NodeContext &c) {
  const double order = c.number("porder", 2);
  if (order < 1 || std::isinf(order))
    throw c.error("has the order {}, and shardc takes finite ones from 1", order);
  const Ints axes = c.flag("asvector") ? allAxes(c) : Ints{c.axis(c.integer("axis", -1), c.rank())};
  const ValueId sum = sumOver(c, c.add("pow", {c.add("abs", {c.value()}), c.scalar(order)}), axes);
  // The root's slope at 0 is infinite, where Paddle passes no gradient.
  const ValueId isZero = c.oneMinus(c.add("less", {c.scalar(0), sum}));
  const ValueId root = c.add("pow", {c.add("add", {sum, isZero}), c.scalar(1 / order)});
  return {withKeptAxes(c, c.add("sub", {root, isZero}), axes)};
}

static Operands lowerCosineSimilarity(const NodeContext &c) {
  const Operands both = c.aligned({c.input("X"), c.input("Y")});
  const auto rows = [&](const Operand &operand) {
    const Shape shape = c.shapeOf(operand);
    if (shape.empty())
      throw c.error("needs rows to compare, but has a scalar");
    return c.builder.reshape(c.valueOf(operand), mergeAxes(c, shape, 1, std::ssize(shape)));
  };
  const auto dot = [&](ValueId a, ValueId b) { return c.rowSums(c.add("mul", {a, b})); };
  const ValueId x = rows(both[0]), y = rows(both[1]);
  const ValueId norms = c.add("mul", {c.add("sqrt", {dot(x, x)}), c.add("sqrt", {dot(y, y)})});
  return {c.add("div", {dot(x, y), norms})};
}

static Operands lowerSequencePool(const NodeContext &c) {
  static const std::map<std::string, std::string> kinds{{"SUM", "sum"},     {"AVERAGE", "mean"},
                                                        {"SQRT", "sqrt"},   {"MAX", "max"},
                                                        {"FIRST", "first"}, {"LAST", "last"}};
  const auto type = c.node.get<std::string>("pooltype", "AVERAGE");
  if (!kinds.contains(type))
    throw c.error("has the unknown pooltype '{}'", type);
  const std::optional<ValueId> lengths = c.lengthsOf(c.input());
  if (!lengths)
    throw c.error("pools '{}', whose rows are not those of a ragged input", c.node.input("X"))
        .fix("declare the input with lod_level=1, and keep its first axis until it is pooled");
  return {c.add("pool_segments", {c.value(), *lengths},
                {{"kind", kinds.at(type)}, {"empty", c.number("pad_value", 0)}})};
}

Lowerings reductionLowerings() {
  return {
      {.type = "reduce_sum", .lower = lowerReduceSum},
      {.type = "reduce_mean", .lower = lowerReduceMean},
      {.type = "reduce_max", .lower = lowerReduceMaxOrMin},
      {.type = "reduce_min", .lower = lowerReduceMaxOrMin},
      {.type = "reduce_prod", .lower = lowerReduceProduct},
      {.type = "mean", .lower = lowerReduceMean},
      {.type = "squared_l2_norm", .lower = lowerSquaredNorm},
      {.type = "p_norm", .lower = lowerPNorm},
      {.type = "cos_sim", .lower = lowerCosineSimilarity, .inputs = {"X", "Y"}},
      {.type = "sequence_pool", .lower = lowerSequencePool},
  };
}

} // namespace shardc::ir::paddle
