#include "ir/core/no_gradient.h"
#include "ir/ops/families.h"

#include <numbers>

namespace shardc::ir {

Types sameFloatType(const OpView &op) {
  for (size_t index = 0; index < op.operandCount(); ++index)
    if (op.dense(index, DType::F32) != op.operand(0))
      throw op.error("needs operands of one shape, but has {} and {}", toString(op.operand(0)),
                     toString(op.operand(index)));
  return {op.operand(0)};
}

static Types broadcastType(const OpView &op) {
  const Type &a = op.dense(0), &b = op.dense(1, a.dtype);
  const std::optional<Shape> shape = broadcastShapes(a.shape, b.shape);
  if (!shape)
    throw op.error("cannot broadcast {} with {}", toString(a), toString(b));
  return {a.withShape(*shape)};
}

static Types floatBroadcastType(const OpView &op) {
  op.dense(0, DType::F32);
  return broadcastType(op);
}

template <DType From, DType To> static Types conversionType(const OpView &op) {
  return {Type{.dtype = To, .shape = op.dense(0, From).shape}};
}

static Types clipType(const OpView &op) {
  const auto low = op.get<double>("low"), high = op.get<double>("high");
  if (low > high)
    throw op.error("has a low end of {}, above its high end of {}", low, high);
  return sameFloatType(op);
}

static Types wrapType(const OpView &op) {
  if (const auto bits = op.get<int64_t>("bits"); bits != 8 && bits != 16 && bits != 32)
    throw op.error("needs 8, 16 or 32 `bits`, but has {}", bits);
  return {op.dense(0, DType::I64)};
}

static void addGradient(GradBuilder &b) {
  for (const size_t index : {0, 1})
    if (b.wants(index))
      b.accumulate(index, b.resultGradient());
}

static void subGradient(GradBuilder &b) {
  if (b.wants(0))
    b.accumulate(0, b.resultGradient());
  if (b.wants(1))
    b.accumulate(1, b.add("neg", {b.sumTo(b.resultGradient(), b.shapeOf(b.operand(1)))}));
}

static void mulGradient(GradBuilder &b) {
  if (b.operand(0) == b.operand(1)) {
    // Doubled first, since the gradient of a sum of squares is a broadcast of few values.
    const ValueId twice = b.add("add", {b.resultGradient(), b.resultGradient()});
    b.accumulate(0, b.add("mul", {twice, b.operand(0)}));
    return;
  }
  for (const size_t index : {0, 1})
    if (b.wants(index))
      b.accumulate(index, b.add("mul", {b.resultGradient(), b.operand(1 - index)}));
}

static void divGradient(GradBuilder &b) {
  const ValueId scaled = b.add("div", {b.resultGradient(), b.operand(1)});
  if (b.wants(0))
    b.accumulate(0, scaled);
  if (b.wants(1))
    b.accumulate(1, b.add("neg", {b.add("mul", {scaled, b.result()})}));
}

// A tie goes to the second operand.
static void choiceGradient(GradBuilder &b) {
  const size_t lower = b.op().is("min") ? 0 : 1;
  const ValueId choseFirst = b.add("less", {b.operand(lower), b.operand(1 - lower)});
  const ValueId toFirst = b.add("keep", {b.resultGradient(), choseFirst});
  if (b.wants(0))
    b.accumulate(0, toFirst);
  if (b.wants(1))
    b.accumulate(1, b.add("sub", {b.resultGradient(), toFirst}));
}

static void accumulateSlope(GradBuilder &b, size_t index, ValueId slope) {
  b.accumulate(index, b.add("mul", {b.resultGradient(), slope}));
}

static void powGradient(GradBuilder &b) {
  const ValueId base = b.operand(0), exponent = b.operand(1);
  if (b.wants(0)) {
    const ValueId lowered = b.add("pow", {base, b.add("sub", {exponent, b.scalar(1)})});
    accumulateSlope(b, 0, b.add("mul", {exponent, lowered}));
  }
  if (b.wants(1))
    accumulateSlope(b, 1, b.add("mul", {b.result(), b.add("log", {base})}));
}

static void fmodGradient(GradBuilder &b) {
  if (b.wants(0))
    b.accumulate(0, b.resultGradient());
  if (b.wants(1))
    accumulateSlope(b, 1, b.add("div", {b.add("sub", {b.result(), b.operand(0)}), b.operand(1)}));
}

static void absGradient(GradBuilder &b) {
  const ValueId x = b.operand(0), zero = b.scalar(0);
  accumulateSlope(b, 0, b.add("sub", {b.add("less", {zero, x}), b.add("less", {x, zero})}));
}

static void sinGradient(GradBuilder &b) { accumulateSlope(b, 0, b.add("cos", {b.operand(0)})); }

static void cosGradient(GradBuilder &b) {
  accumulateSlope(b, 0, b.add("neg", {b.add("sin", {b.operand(0)})}));
}

// Nothing passes at the ends themselves, so the result tells as much as the operand.
static void clipGradient(GradBuilder &b) {
  const ValueId low = b.scalar(static_cast<float>(b.op().get<double>("low")));
  const ValueId high = b.scalar(static_cast<float>(b.op().get<double>("high")));
  const ValueId isInside =
      b.add("mul", {b.add("less", {low, b.result()}), b.add("less", {b.result(), high})});
  b.accumulate(0, b.add("keep", {b.resultGradient(), isInside}));
}

static void keepGradient(GradBuilder &b) {
  if (b.wants(0))
    b.accumulate(0, b.add("keep", {b.resultGradient(), b.operand(1)}));
}

static void erfGradient(GradBuilder &b) {
  const ValueId bell = b.add("exp", {b.add("neg", {b.add("mul", {b.operand(0), b.operand(0)})})});
  accumulateSlope(b, 0, b.add("mul", {bell, b.scalar(2 * std::numbers::inv_sqrtpi_v<float>)}));
}

static void geluGradient(GradBuilder &b) {
  b.accumulate(0, b.add("gelu_grad", {b.resultGradient(), b.operand(0)}));
}

static void negGradient(GradBuilder &b) { b.accumulate(0, b.add("neg", {b.resultGradient()})); }

static void expGradient(GradBuilder &b) { accumulateSlope(b, 0, b.result()); }

static void logGradient(GradBuilder &b) {
  b.accumulate(0, b.add("div", {b.resultGradient(), b.operand(0)}));
}

static void sqrtGradient(GradBuilder &b) {
  b.accumulate(0, b.add("div", {b.resultGradient(), b.add("add", {b.result(), b.result()})}));
}

void gradientFromResult(GradBuilder &b) {
  b.accumulate(0, b.add(findOp(fmt::format("{}_grad", b.op().name()))->name,
                        {b.resultGradient(), b.result()}));
}

/// An op with a formula in runtime/kernels/common/formulas/elementwise-inl.h.
static OpDef elementwise(OpDef def, std::vector<std::string_view> operands,
                         Types (*type)(const OpView &)) {
  def.operands = std::move(operands);
  def.storage = Storage::InPlace;
  def.type = type;
  def.isElementwise = true;
  return def;
}

static OpDef unary(OpDef def) { return elementwise(std::move(def), {"x"}, sameFloatType); }
static OpDef binary(OpDef def) { return elementwise(std::move(def), {"a", "b"}, broadcastType); }

static OpDef floatBinary(OpDef def) {
  return elementwise(std::move(def), {"a", "b"}, floatBroadcastType);
}

static OpDef activationGrad(OpName name, std::string_view summary) {
  return elementwise({.name = name, .summary = summary, .linearity = Linearity::First},
                     {"gradient", "y"}, sameFloatType);
}

OpDefs elementwiseOps() {
  return {
      binary({.name = "add",
              .summary = "a + b, broadcast as in NumPy.",
              .linearity = Linearity::Joint,
              .gradient = addGradient,
              .onnxName = "Add"}),
      binary({.name = "sub",
              .summary = "a - b, broadcast.",
              .linearity = Linearity::Joint,
              .gradient = subGradient,
              .onnxName = "Sub"}),
      binary({.name = "mul",
              .summary = "a * b, broadcast.",
              .linearity = Linearity::Each,
              .gradient = mulGradient,
              .onnxName = "Mul"}),
      binary({.name = "div",
              .summary = "a / b, broadcast. Integers round towards zero.",
              .linearity = Linearity::First,
              .gradient = divGradient,
              .onnxName = "Div"}),
      binary({.name = "min",
              .summary = "The smaller of a and b, broadcast.",
              .gradient = choiceGradient,
              .onnxName = "Min"}),
      binary({.name = "max",
              .summary = "The larger of a and b, broadcast.",
              .gradient = choiceGradient,
              .onnxName = "Max"}),
      binary({.name = "less",
              .summary = "1 where a < b, and else 0, broadcast.",
              .gradient = noGradient,
              .bounds = {0, 1}}),
      binary({.name = "equal",
              .summary = "1 where a = b, and else 0, broadcast.",
              .gradient = noGradient,
              .bounds = {0, 1}}),
      floatBinary({.name = "pow",
                   .summary = "a to the b, broadcast; f32 only.",
                   .gradient = powGradient,
                   .onnxName = "Pow"}),
      floatBinary(
          {.name = "fmod",
           .summary = "The exact remainder of a / b, with the sign of a, broadcast; f32 only.",
           .gradient = fmodGradient}),
      floatBinary({.name = "keep",
                   .summary = "a where b > 0, and else 0, broadcast; f32 only.",
                   .linearity = Linearity::First,
                   .gradient = keepGradient}),
      unary({.name = "neg",
             .summary = "-x.",
             .linearity = Linearity::Joint,
             .gradient = negGradient,
             .onnxName = "Neg"}),
      unary({.name = "exp", .summary = "e to the x.", .gradient = expGradient, .onnxName = "Exp"}),
      unary({.name = "log",
             .summary = "The natural logarithm.",
             .gradient = logGradient,
             .onnxName = "Log"}),
      unary({.name = "sqrt",
             .summary = "The square root.",
             .gradient = sqrtGradient,
             .onnxName = "Sqrt"}),
      unary({.name = "abs",
             .summary = "The absolute value.",
             .gradient = absGradient,
             .bounds = {.low = 0},
             .onnxName = "Abs"}),
      unary({.name = "floor",
             .summary = "The largest whole number that is not above x.",
             .gradient = noGradient,
             .onnxName = "Floor"}),
      unary({.name = "sin",
             .summary = "The sine.",
             .gradient = sinGradient,
             .bounds = {-1, 1},
             .onnxName = "Sin"}),
      unary({.name = "cos",
             .summary = "The cosine.",
             .gradient = cosGradient,
             .bounds = {-1, 1},
             .onnxName = "Cos"}),
      unary({.name = "erf",
             .summary = "The error function.",
             .gradient = erfGradient,
             .bounds = {-1, 1},
             .onnxName = "Erf"}),
      unary({.name = "relu",
             .summary = "max(x, 0).",
             .gradient = gradientFromResult,
             .onnxName = "Relu"}),
      unary({.name = "sigmoid",
             .summary = "1 / (1 + exp(-x)).",
             .gradient = gradientFromResult,
             .bounds = {0, 1},
             .onnxName = "Sigmoid"}),
      unary({.name = "tanh",
             .summary = "The hyperbolic tangent.",
             .gradient = gradientFromResult,
             .bounds = {-1, 1},
             .onnxName = "Tanh"}),
      unary(
          {.name = "gelu", .summary = "x * (1 + erf(x / sqrt(2))) / 2.", .gradient = geluGradient}),
      elementwise({.name = "gelu_grad",
                   .summary = "`gradient` times the slope of gelu at x.",
                   .linearity = Linearity::First},
                  {"gradient", "x"}, sameFloatType),
      activationGrad("relu_grad", "`gradient` where y > 0, and else 0."),
      activationGrad("sigmoid_grad", "gradient * y * (1 - y)."),
      activationGrad("tanh_grad", "gradient * (1 - y * y)."),
      {.name = "clip",
       .summary = "x, kept from `low` to `high`.",
       .operands = {"x"},
       .attributes = {required("low", AttributeKind::Float),
                      required("high", AttributeKind::Float)},
       .storage = Storage::InPlace,
       .type = clipType,
       .gradient = clipGradient,
       .isElementwise = true},
      {.name = "to_float",
       .summary = "The f32 nearest to each i64.",
       .operands = {"x"},
       .type = conversionType<DType::I64, DType::F32>,
       .isElementwise = true,
       .affinity = Affinity::Host},
      {.name = "to_int",
       .summary = "Each f32 as an i64, rounded towards zero.",
       .operands = {"x"},
       .type = conversionType<DType::F32, DType::I64>,
       .isElementwise = true,
       .checksData = true,
       .affinity = Affinity::Host},
      {.name = "wrap",
       .summary = "What an integer type of so many `bits`, `signed` or not, keeps of each i64.",
       .operands = {"x"},
       .attributes = {required("bits", AttributeKind::Int), defaulted("signed", int64_t{1})},
       .type = wrapType,
       .isElementwise = true,
       .copying = Copying::InOrder,
       .affinity = Affinity::Host},
      {.name = "stop_gradient",
       .summary = "x, as a constant: no gradient flows back through it.",
       .operands = {"x"},
       .storage = Storage::View,
       .linearity = Linearity::Joint,
       .type = sameFloatType,
       .gradient = noGradient,
       .copying = Copying::InOrder},
  };
}

} // namespace shardc::ir
