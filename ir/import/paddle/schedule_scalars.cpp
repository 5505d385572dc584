#include "ir/import/paddle/schedule_scalars.h"

#include "ir/import/paddle/training_graph.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace shardc::ir::paddle {

using Numbers = llvm::ArrayRef<double>;

static double evaluate(OpName op, Numbers operands) {
  static const std::map<std::string_view, double (*)(Numbers)> functions{
      {"add", [](Numbers x) { return x[0] + x[1]; }},
      {"choose", [](Numbers x) { return x[0] != 0 ? x[1] : x[2]; }},
      {"cos", [](Numbers x) { return std::cos(x[0]); }},
      {"div", [](Numbers x) { return x[0] / x[1]; }},
      {"exp", [](Numbers x) { return std::exp(x[0]); }},
      {"floor", [](Numbers x) { return std::floor(x[0]); }},
      {"less", [](Numbers x) { return x[0] < x[1] ? 1.0 : 0.0; }},
      {"max", [](Numbers x) { return std::max(x[0], x[1]); }},
      {"min", [](Numbers x) { return std::min(x[0], x[1]); }},
      {"mul", [](Numbers x) { return x[0] * x[1]; }},
      {"neg", [](Numbers x) { return -x[0]; }},
      {"pow", [](Numbers x) { return std::pow(x[0], x[1]); }},
      {"sqrt", [](Numbers x) { return std::sqrt(x[0]); }},
      {"sub", [](Numbers x) { return x[0] - x[1]; }},
  };
  return functions.at(op)(operands);
}

Scalar ScalarBuilder::step() {
  if (!step_)
    step_ = b_.add("to_float", {b_.add("step_count", {})});
  return {.value = step_};
}

Scalar ScalarBuilder::apply(OpName op, llvm::ArrayRef<Scalar> operands) {
  const auto endsWith = [&](double constant) {
    return !operands.back().value && operands.back().first == constant;
  };
  if ((op == "add" && endsWith(0)) || (op == "mul" && endsWith(1)))
    return operands.front();
  std::vector<double> firsts;
  for (const Scalar &operand : operands)
    firsts.push_back(operand.first);
  Scalar result{.first = evaluate(op, firsts)};
  if (llvm::none_of(operands, [](const Scalar &operand) { return operand.value.has_value(); }))
    return result;
  Values values;
  for (const Scalar &operand : operands)
    values.push_back(operand.value ? *operand.value : b_.scalar(static_cast<float>(operand.first)));
  result.value = b_.add(op, values);
  return result;
}

namespace {

/// One Paddle op being lowered.
struct ScalarOp {
  ScalarBuilder &b;
  const Node &node;
  const Scalar &x, &y;

  Scalar number(std::string_view name, double fallback) const {
    return {.first = numberOf(node, name, fallback)};
  }
  Scalar unary(OpName op) const { return b.apply(op, {x}); }
  Scalar binary(OpName op) const { return b.apply(op, {x, y}); }
  Scalar greater() const { return b.apply("less", {y, x}); }
  Scalar differs() const { return b.apply("add", {binary("less"), greater()}); }
  Scalar opposite(const Scalar &condition) const {
    return b.apply("sub", {{.first = 1}, condition});
  }
};

} // namespace

static Scalar lowerScale(const ScalarOp &s) {
  const Scalar scale = s.number("scale", 1), bias = s.number("bias", 0);
  return numberOf(s.node, "bias_after_scale", 1) != 0
             ? s.b.apply("add", {s.b.apply("mul", {s.x, scale}), bias})
             : s.b.apply("mul", {s.b.apply("add", {s.x, bias}), scale});
}

static const auto &lowerings() {
  static const std::map<std::string_view, Scalar (*)(const ScalarOp &)> table{
      {"ceil",
       [](const ScalarOp &s) { return s.b.apply("neg", {s.b.apply("floor", {s.unary("neg")})}); }},
      {"cos", [](const ScalarOp &s) { return s.unary("cos"); }},
      {"elementwise_add", [](const ScalarOp &s) { return s.binary("add"); }},
      {"elementwise_div", [](const ScalarOp &s) { return s.binary("div"); }},
      {"elementwise_max", [](const ScalarOp &s) { return s.binary("max"); }},
      {"elementwise_min", [](const ScalarOp &s) { return s.binary("min"); }},
      {"elementwise_mul", [](const ScalarOp &s) { return s.binary("mul"); }},
      {"elementwise_pow", [](const ScalarOp &s) { return s.binary("pow"); }},
      {"elementwise_sub", [](const ScalarOp &s) { return s.binary("sub"); }},
      {"equal", [](const ScalarOp &s) { return s.opposite(s.differs()); }},
      {"exp", [](const ScalarOp &s) { return s.unary("exp"); }},
      {"fill_constant", [](const ScalarOp &s) { return s.number("value", 0); }},
      {"floor", [](const ScalarOp &s) { return s.unary("floor"); }},
      {"greater_equal", [](const ScalarOp &s) { return s.opposite(s.binary("less")); }},
      {"greater_than", [](const ScalarOp &s) { return s.greater(); }},
      {"less_equal", [](const ScalarOp &s) { return s.opposite(s.greater()); }},
      {"less_than", [](const ScalarOp &s) { return s.binary("less"); }},
      {"logical_and", [](const ScalarOp &s) { return s.binary("mul"); }},
      {"logical_not", [](const ScalarOp &s) { return s.opposite(s.x); }},
      {"logical_or", [](const ScalarOp &s) { return s.binary("max"); }},
      {"not_equal", [](const ScalarOp &s) { return s.differs(); }},
      {"pow", [](const ScalarOp &s) { return s.b.apply("pow", {s.x, s.number("factor", 1)}); }},
      {"scale", lowerScale},
      {"sqrt", [](const ScalarOp &s) { return s.unary("sqrt"); }},
  };
  return table;
}

Scalar ScalarBuilder::lower(const Node &node, const Scalar &x, const Scalar &y) {
  return lowerings().at(node.type)({.b = *this, .node = node, .x = x, .y = y});
}

bool ScalarBuilder::isArithmetic(std::string_view type) { return lowerings().contains(type); }

} // namespace shardc::ir::paddle
