// Ops that give or take booleans, which are held as the integers 0 and 1.
#include "ir/import/onnx/lowering.h"

#include <cmath>

namespace shardc::ir::onnx {

template <Term (*Test)(const Term &, const Term &)>
static Operands lowerTest(const NodeContext &c) {
  return {Test(c.term(0), c.term(1)).integers()};
}

static Term isGreater(const Term &a, const Term &b) { return isLess(b, a); }
static Term differ(const Term &a, const Term &b) { return isZero(isEqual(a, b)); }

static Term isAtMost(const Term &a, const Term &b) {
  // NaN is neither greater nor at most.
  if (!a.isFloat())
    return isZero(isLess(b, a));
  const Term below = isLess(a, b);
  return larger(below, isEqual(a, b));
}

static Term isAtLeast(const Term &a, const Term &b) { return isAtMost(b, a); }
static Term isNotANumber(const Term &x) { return differ(x, x).integers(); }

static Operands lowerIsInf(const NodeContext &c) {
  const Term x = c.term(0);
  const auto detect = [&](std::string_view attribute, double infinity) {
    return isEqual(x, x.like(c.get<int64_t>(attribute, 1) != 0 ? infinity : NAN));
  };
  const Term isHighest = detect("detect_positive", kInfinity);
  return {larger(isHighest, detect("detect_negative", -kInfinity)).integers()};
}

static Operands lowerWhere(const NodeContext &c) {
  return {select(c.term(0), c.term(1), c.term(2))};
}

Lowerings logicLowerings() {
  return {
      {.type = "Equal", .lower = lowerTest<isEqual>, .maxInputs = 2},
      {.type = "Less", .lower = lowerTest<isLess>, .maxInputs = 2},
      {.type = "LessOrEqual", .lower = lowerTest<isAtMost>, .maxInputs = 2},
      {.type = "Greater", .lower = lowerTest<isGreater>, .maxInputs = 2},
      {.type = "GreaterOrEqual", .lower = lowerTest<isAtLeast>, .maxInputs = 2},
      {.type = "And", .lower = lowerTest<smaller>, .maxInputs = 2},
      {.type = "Or", .lower = lowerTest<larger>, .maxInputs = 2},
      {.type = "Xor", .lower = lowerTest<differ>, .maxInputs = 2},
      {.type = "Not", .lower = lowerAs<isZero>},
      {.type = "IsNaN", .lower = lowerAs<isNotANumber>},
      {.type = "IsInf", .lower = lowerIsInf, .attributes = {"detect_negative", "detect_positive"}},
      {.type = "Where", .lower = lowerWhere, .maxInputs = 3},
  };
}

} // namespace shardc::ir::onnx
