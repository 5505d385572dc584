// Arithmetic on each element.
#include "ir/core/op_def.h"
#include "ir/import/onnx/integer_draws.h"
#include "ir/import/onnx/lowering.h"

#include <llvm/ADT/StringRef.h>

#include <cmath>

namespace shardc::ir::onnx {

/// For the ops that we name as ONNX does, in lower case.
static OpName namesakeOf(const NodeContext &c) {
  return findOp(llvm::StringRef(c.node.type).lower())->name;
}

static Operands lowerUnary(const NodeContext &c) { return {c.term(0).apply(namesakeOf(c))}; }

static Operands lowerBinary(const NodeContext &c) {
  return {c.term(0).combine(namesakeOf(c), c.term(1))};
}

static Term combineAll(const NodeContext &c, OpName op) {
  Term result = c.term(0);
  for (size_t index = 1; index < c.inputCount(); ++index)
    result = result.combine(op, c.term(index));
  return result;
}

static Operands lowerExtreme(const NodeContext &c) { return {combineAll(c, namesakeOf(c))}; }
static Operands lowerSum(const NodeContext &c) { return {combineAll(c, "add")}; }

static Operands lowerMean(const NodeContext &c) {
  const Term sum = combineAll(c, "add");
  return {sum / sum.like(static_cast<double>(c.inputCount()))};
}

static Term power(const Term &base, int exponent) {
  if (exponent == 0)
    return base.like(1).broadcast(base.shape());
  if (exponent < 0)
    return 1 / power(base, -exponent);
  if (exponent == 1)
    return base;
  const Term root = power(base, exponent / 2), square = root * root;
  return exponent % 2 == 0 ? square : square * base;
}

static Operands lowerPow(const NodeContext &c) {
  constexpr double kMostProducts = 16;
  const Term base = c.term(0);
  const double exponent = c.number(1).value_or(NAN);
  const bool isWhole = std::abs(exponent) <= kMostProducts && exponent == std::trunc(exponent);
  if (!base.isFloat() && (!isWhole || exponent < 0))
    throw c.error("raises integers to a power other than a constant from 0 to {}", kMostProducts)
        .fix("cast them to float32 first");
  if (!isWhole && exponent != 0.5)
    return {base.combine("pow", c.term(1).floats())};
  const Term result = isWhole ? power(base, static_cast<int>(exponent)) : base.apply("sqrt");
  return {result.reshaped(broadcastShapes(base.shape(), c.shape(1)).value_or(base.shape()))};
}

static Term signOf(const Term &x) {
  const Term zero = x.like(0), isPositive = isLess(zero, x);
  const Term sign = isPositive - isLess(x, zero);
  // NaN stays NaN, as 0 / 0. Only comparisons read x, so it may be a hashed id.
  return x.isFloat() ? sign / isEqual(x, x) : sign;
}

static Operands lowerMod(const NodeContext &c) {
  const Term a = c.term(0), b = c.term(1);
  const Term rest = a.isFloat() ? a.combine("fmod", b) : a - a / b * b;
  if (c.get<int64_t>("fmod", 0) != 0)
    return {rest};
  // The remainder takes the sign of the divisor, as in Python.
  const Term zero = b.like(0);
  return {rest + select(isLess(rest * signOf(b), zero), b, zero)};
}

// In this order a value at either end keeps its gradient, as in PyTorch.
static Operands lowerClip(const NodeContext &c) {
  Term x = c.term(0);
  const auto limit = [&](OpName op, size_t input, std::string_view attribute) {
    if (c.has(input))
      x = c.term(input).reshaped({}).combine(op, x);
    else if (const auto *end = c.find<float>(attribute))
      x = x.like(*end).combine(op, x);
  };
  limit("max", 1, "min");
  limit("min", 2, "max");
  return {x};
}

/// The logit behind a sigmoid's result, or behind a reshape of one.
static std::optional<Term> logitOf(const Term &probability) {
  if (const std::optional<Term> unshaped = probability.source("reshape"))
    if (const std::optional<Term> logit = logitOf(*unshaped))
      return logit->reshaped(probability.shape());
  return probability.source("sigmoid");
}

/// The p of 1 - p, which log1p(-p) spells as a sum.
static std::optional<Term> complementOf(const Term &x) {
  if (const std::optional<Term> first = x.source("sub"); first && first->number() == 1)
    return x.source("sub", 1);
  for (const size_t index : {0, 1})
    if (const std::optional<Term> one = x.source("add", index); one && one->number() == 1)
      return x.source("add", 1 - index)->source("neg");
  return std::nullopt;
}

// Exporters spell a loss on logits as Sigmoid and Log, which gives NaN from a logit of 18 on.
static Term logarithmOf(const Term &x) {
  if (const std::optional<Term> logit = logitOf(x))
    return logSigmoid(*logit);
  if (const std::optional<Term> probability = complementOf(x))
    if (const std::optional<Term> logit = logitOf(*probability))
      return -softplus(*logit).reshaped(x.shape());
  if (const std::optional<Term> logits = x.source("softmax"))
    return logSoftmax(*logits);
  return x.apply("log");
}

static Operands lowerFloor(const NodeContext &c) {
  const std::optional<Term> drawn = drawnIntegers(c);
  return {drawn ? drawn->floats() : c.term(0).apply("floor")};
}

static Term negated(const Term &x) { return -x; }
static Term positivePart(const Term &x) {
  return x.isFloat() ? x.apply("relu") : larger(x, x.like(0));
}
static Term reciprocalOf(const Term &x) { return 1 / x; }
static Term ceilingOf(const Term &x) { return -(-x).apply("floor"); }

static Term tangentOf(const Term &x) {
  const Term sine = x.apply("sin");
  return sine / x.apply("cos");
}

/// A half goes to the even neighbour.
static Term rounded(const Term &x) {
  const Term below = x.apply("floor"), fraction = x - below, half = x.like(0.5);
  const Term isOdd = below - (below * 0.5).apply("floor") * 2;
  const Term nearest = below + isLess(half, fraction);
  return nearest + isOdd.combine("keep", isEqual(fraction, half));
}

Lowerings elementwiseLowerings() {
  Lowerings all{
      {.type = "Add", .lower = lowerBinary, .maxInputs = 2},
      {.type = "Sub", .lower = lowerBinary, .maxInputs = 2},
      {.type = "Mul", .lower = lowerBinary, .maxInputs = 2},
      {.type = "Div", .lower = lowerBinary, .maxInputs = 2},
      {.type = "Pow", .lower = lowerPow, .maxInputs = 2},
      {.type = "Mod", .lower = lowerMod, .maxInputs = 2, .attributes = {"fmod"}},
      {.type = "Min", .lower = lowerExtreme, .maxInputs = kAnyNumber},
      {.type = "Max", .lower = lowerExtreme, .maxInputs = kAnyNumber},
      {.type = "Sum", .lower = lowerSum, .maxInputs = kAnyNumber},
      {.type = "Mean", .lower = lowerMean, .maxInputs = kAnyNumber},
      {.type = "Clip", .lower = lowerClip, .maxInputs = 3, .attributes = {"min", "max"}},
      {.type = "Abs", .lower = lowerAs<magnitude>},
      {.type = "Ceil", .lower = lowerAs<ceilingOf>},
      {.type = "Floor", .lower = lowerFloor},
      {.type = "Log", .lower = lowerAs<logarithmOf>},
      {.type = "Neg", .lower = lowerAs<negated>},
      {.type = "Reciprocal", .lower = lowerAs<reciprocalOf>},
      {.type = "Relu", .lower = lowerAs<positivePart>},
      {.type = "Round", .lower = lowerAs<rounded>},
      {.type = "Sign", .lower = lowerAs<signOf>},
      {.type = "Tan", .lower = lowerAs<tangentOf>},
  };
  for (const char *type : {"Cos", "Erf", "Exp", "Sigmoid", "Sin", "Sqrt", "Tanh"})
    all.push_back({.type = type, .lower = lowerUnary});
  return all;
}

} // namespace shardc::ir::onnx
