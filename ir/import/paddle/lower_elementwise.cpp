// Arithmetic and comparisons, element by element.
#include "ir/core/op_def.h"
#include "ir/import/paddle/lowering.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <limits>

namespace shardc::ir::paddle {

namespace {

struct Pair {
  Operand x, y;
  Shape shape; ///< What the two broadcast to.
};

} // namespace

/// Models often fill a constant with the batch size that they train with as its first size. One row
/// of it serves a batch of any size.
static Operand fittedToBatch(const NodeContext &c, const Operand &operand, const Shape &other) {
  const Term x(c, operand);
  if (other.empty() || other[0].symbol != kBatchSymbol || x.rank() != std::ssize(other) ||
      !x.dim(0).isStatic())
    return operand;
  const std::optional<Term> repeated = x.source("broadcast");
  const bool isFilled =
      x.known() != nullptr ? llvm::all_equal(x.known()->values) : repeated && repeated->number();
  return isFilled ? x.sliced(0, 0, 1) : x;
}

/// X and Y in shapes that NumPy's rule combines as `axis` asks: it says where the sizes of the
/// operand of lower rank start.
static Pair operandsOf(const NodeContext &c) {
  Operands both = c.aligned(
      {fittedToBatch(c, c.input("X"), c.shape("Y")), fittedToBatch(c, c.input("Y"), c.shape("X"))});
  const Shape x = c.shapeOf(both[0]), y = c.shapeOf(both[1]);
  const int64_t axis = c.integer("axis", -1);
  if (axis >= 0 && (x.size() != y.size() || !broadcastShapes(x, y))) {
    Operand &shorter = both[x.size() < y.size() ? 0 : 1];
    Shape shape = c.shapeOf(shorter);
    const int64_t room = std::max(std::ssize(x), std::ssize(y)) - axis;
    while (std::ssize(shape) > room && !shape.empty() && shape.back() == Dim(1))
      shape.pop_back();
    if (std::ssize(shape) > room)
      throw c.error("cannot line {} and {} up at axis {}", toString(x), toString(y), axis);
    shape.resize(room, 1);
    shorter = c.reshape(shorter, shape);
  }
  const std::optional<Shape> shape = broadcastShapes(c.shapeOf(both[0]), c.shapeOf(both[1]));
  if (!shape)
    throw c.error("cannot broadcast {} with {}", toString(x), toString(y));
  return {.x = both[0], .y = both[1], .shape = *shape};
}

static std::optional<KnownInts> tryFold(const NodeContext &c, const Pair &pair, SizeOp operation) {
  const auto *x = std::get_if<KnownInts>(&pair.x), *y = std::get_if<KnownInts>(&pair.y);
  if (x == nullptr || y == nullptr || !isSmall(pair.shape))
    return std::nullopt;
  return fold(c, operation, *x, *y, pair.shape);
}

static ValueId addBinary(const NodeContext &c, OpName op, const Pair &pair) {
  return c.add(op, {c.valueOf(pair.x), c.valueOf(pair.y)});
}

static std::string_view ourName(const NodeContext &c) {
  return std::string_view(c.node.type).substr(std::string_view("elementwise_").size());
}

template <SizeOp Operation> static Operands lowerArithmetic(const NodeContext &c) {
  const Pair pair = operandsOf(c);
  if (std::optional<KnownInts> known = tryFold(c, pair, Operation))
    return {std::move(*known)};
  return {addBinary(c, findOp(ourName(c))->name, pair)};
}

static Operands lowerFloorDiv(const NodeContext &c) {
  const Pair pair = operandsOf(c);
  const auto isSize = [](const Operand &operand) {
    const auto *known = std::get_if<KnownInts>(&operand);
    return known != nullptr && llvm::all_of(known->values, [](const Size &size) {
             return size.fixed >= 0 && size.perExample >= 0;
           });
  };
  if (!isSize(pair.x) || !isSize(pair.y) || !isSmall(pair.shape))
    throw c.error("divides something other than sizes that follow from constants and shapes")
        .fix("divide in the data files, or cast to float32 and use floor");
  return {*tryFold(c, pair, divide)};
}

static Operands lowerMinOrMax(const NodeContext &c) {
  const Pair pair = operandsOf(c);
  const OpName op = findOp(ourName(c))->name;
  const ValueId tiesToY = addBinary(c, op, pair);
  if (!c.graph.program.isPir || !c.holdsFloats(tiesToY))
    return {tiesToY};
  // Paddle 3 gives each side half of a tie's gradient.
  const ValueId tiesToX = addBinary(c, op, {.x = pair.y, .y = pair.x});
  return {c.add("add", {c.times(tiesToX, 0.5), c.times(tiesToY, 0.5)})};
}

static ValueId power(const NodeContext &c, ValueId base, const Operand &exponent) {
  const bool squares =
      c.numberOf(exponent) == 2 && c.shapeOf(exponent).size() <= c.shapeOf(base).size();
  return squares ? c.add("mul", {base, base}) : c.add("pow", {base, c.valueOf(exponent)});
}

static Operands lowerElementwisePow(const NodeContext &c) {
  const Pair pair = operandsOf(c);
  return {power(c, c.valueOf(pair.x), pair.y)};
}

/// A scalar that is an attribute, or a tensor that overrides it and gets no gradient.
static ValueId setting(const NodeContext &c, std::string_view attribute, double fallback,
                       std::string_view slot) {
  return c.has(slot) ? c.fixed(c.reshape(c.input(slot), {}))
                     : c.scalar(c.number(attribute, fallback));
}

static Operands lowerPow(const NodeContext &c) {
  return {power(c, c.value(), setting(c, "factor", 1, "FactorTensor"))};
}

static Operands lowerScale(const NodeContext &c) {
  const double bias = c.number("bias", 0);
  const bool isAfter = c.flag("bias_after_scale", true);
  if (const auto *known = std::get_if<KnownInts>(&c.input())) {
    const auto apply = [&](SizeOp operation, const KnownInts &x, double number) {
      if (number != std::floor(number) || std::abs(number) >= 0x1p63)
        throw c.error("combines integers with {}", number).fix("cast them to float32 first");
      return fold(c, operation, x, {.values = {{.fixed = static_cast<int64_t>(number)}}}, x.shape);
    };
    const KnownInts scaled = apply(multiply, apply(add, *known, isAfter ? 0 : bias),
                                   c.number("scale", 1, {"ScaleTensor"}));
    return {apply(add, scaled, isAfter ? bias : 0)};
  }
  ValueId x = c.plus(c.value(), isAfter ? 0 : bias);
  x = c.has("ScaleTensor") && c.holdsFloats(x)
          ? c.add("mul", {x, setting(c, "scale", 1, "ScaleTensor")})
          : c.times(x, c.number("scale", 1, {"ScaleTensor"}));
  return {c.plus(x, isAfter ? bias : 0)};
}

static Operands lowerSum(const NodeContext &c) {
  const Operands terms = c.aligned(c.all("X"));
  ValueId sum = c.valueOf(terms.front());
  for (const Operand &term : llvm::drop_begin(terms))
    sum = c.add("add", {sum, c.valueOf(term)});
  return {sum};
}

static Operands lowerClip(const NodeContext &c) {
  constexpr double kMost = std::numeric_limits<float>::max();
  if (!c.holdsFloats(c.value())) {
    constexpr double kMostWhole = 0x1p62;
    const auto bound = [&](double number) {
      return c.term().like(std::trunc(std::clamp(number, -kMostWhole, kMostWhole)));
    };
    const Term raised = larger(c.term(), bound(c.number("min", -kMost, {"Min"})));
    return {smaller(raised, bound(c.number("max", kMost, {"Max"})))};
  }
  // Paddle 3 passes the gradient at the bounds too, and a tie goes to the second operand.
  if (c.graph.program.isPir) {
    const ValueId raised = c.add("max", {setting(c, "min", -kMost, "Min"), c.value()});
    return {c.add("min", {setting(c, "max", kMost, "Max"), raised})};
  }
  if (!c.has("Min") && !c.has("Max"))
    return {c.add("clip", {c.value()},
                  {{"low", c.number("min", -kMost)}, {"high", c.number("max", kMost)}})};
  const ValueId raised = c.add("max", {c.value(), setting(c, "min", -kMost, "Min")});
  return {c.add("min", {raised, setting(c, "max", kMost, "Max")})};
}

// Terms work out a comparison of constants at once, as a loop's condition needs.
template <bool Negates> static Operands lowerEqual(const NodeContext &c) {
  const Pair pair = operandsOf(c);
  const Term same = isEqual({c, pair.x}, {c, pair.y}).floats();
  return {Negates ? 1 - same : same};
}

template <bool Swaps, bool OrEqual> static Operands lowerLess(const NodeContext &c) {
  const Pair pair = operandsOf(c);
  const Term x(c, Swaps ? pair.y : pair.x), y(c, Swaps ? pair.x : pair.y), below = isLess(x, y);
  return {(OrEqual ? larger(below, isEqual(x, y)) : below).floats()};
}

static Term truthOf(const NodeContext &c, const Operand &operand) {
  return {c, c.differs(c.floats(operand), c.scalar(0))};
}

static Operands lowerLogical(const NodeContext &c) {
  const Pair pair = operandsOf(c);
  const Term x = truthOf(c, pair.x), y = truthOf(c, pair.y);
  return {c.node.type.ends_with("_and") ? smaller(x, y) : larger(x, y)};
}

static Operands lowerNot(const NodeContext &c) { return {1 - truthOf(c, c.input())}; }

static Operands lowerBitwise(const NodeContext &c) {
  if (c.holdsFloats(c.input()))
    return lowerLogical(c);
  const Pair pair = operandsOf(c);
  Ints powers(64);
  for (size_t bit = 0; bit < powers.size(); ++bit)
    powers[bit] = static_cast<int64_t>(uint64_t{1} << bit);
  // These are values and not known integers, since their products must wrap around.
  const Term worth(c, c.valueOf(KnownInts::of(powers)));
  std::ranges::reverse(powers);
  const Term toSign(c, c.valueOf(KnownInts::of(powers)));
  const auto bitsOf = [&](const Operand &operand) {
    return isLess(Term(c, operand).unsqueezed(-1) * toSign, toSign.like(0));
  };
  const Term x = bitsOf(pair.x), y = bitsOf(pair.y);
  const Term bits = c.node.type == "bitwise_and" ? smaller(x, y) : larger(x, y);
  return {(bits * worth).folded("add", -1).squeezed(-1)};
}

static Operands lowerBitwiseNot(const NodeContext &c) {
  return c.holdsFloats(c.input()) ? lowerNot(c) : Operands{-1 - c.term()};
}

static Operands lowerWhere(const NodeContext &c) {
  const Operands all = c.aligned({c.input("Condition"), c.input("X"), c.input("Y")});
  return {c.select(c.valueOf(all[0]), c.valueOf(all[1]), c.valueOf(all[2]))};
}

Lowerings elementwiseLowerings() {
  const auto binary = [](std::string_view type, Operands (*lower)(const NodeContext &)) {
    return Lowering{.type = type, .lower = lower, .inputs = {"X", "Y"}};
  };
  return {
      binary("elementwise_add", lowerArithmetic<add>),
      binary("elementwise_sub", lowerArithmetic<subtract>),
      binary("elementwise_mul", lowerArithmetic<multiply>),
      binary("elementwise_div", lowerArithmetic<divide>),
      binary("elementwise_floordiv", lowerFloorDiv),
      binary("elementwise_min", lowerMinOrMax),
      binary("elementwise_max", lowerMinOrMax),
      binary("elementwise_pow", lowerElementwisePow),
      binary("equal", lowerEqual<false>),
      binary("not_equal", lowerEqual<true>),
      binary("less_than", lowerLess<false, false>),
      binary("greater_than", lowerLess<true, false>),
      binary("greater_equal", lowerLess<true, true>),
      binary("less_equal", lowerLess<false, true>),
      binary("logical_and", lowerLogical),
      binary("logical_or", lowerLogical),
      binary("bitwise_and", lowerBitwise),
      binary("bitwise_or", lowerBitwise),
      {.type = "bitwise_not", .lower = lowerBitwiseNot},
      {.type = "logical_not", .lower = lowerNot},
      {.type = "where", .lower = lowerWhere, .inputs = {"Condition", "X", "Y"}},
      {.type = "pow", .lower = lowerPow, .inputs = {"X", "FactorTensor"}},
      {.type = "scale", .lower = lowerScale, .inputs = {"X", "ScaleTensor"}},
      {.type = "sum", .lower = lowerSum},
      {.type = "clip", .lower = lowerClip, .inputs = {"X", "Min", "Max"}},
  };
}

} // namespace shardc::ir::paddle
