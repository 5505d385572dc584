#include "ir/import/onnx/element_types.h"

#include "ir/import/onnx/integer_draws.h"
#include "ir/import/onnx/node_context.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>

#include <cmath>
#include <cstring>

namespace shardc::ir::onnx {

using Damage = ElementTypes::Damage;

static bool isCast(const Node &node) { return node.isOneOf("Cast CastLike"); }

static bool isComparison(const Node &node) {
  return node.isOneOf("Equal Less LessOrEqual Greater GreaterOrEqual");
}

/// Whether the node only moves its inputs' elements or changes their signs, or gives results that
/// need no rounding.
static bool neverRounds(const Node &node) {
  return node.isOneOf(
      "Abs Cast CastLike Ceil Clip Concat ConcatFromSequence Expand EyeLike "
      "Flatten Floor Gather GatherElements GatherND Identity Max Min Mod Neg OneHot "
      "Pad ReduceMax ReduceMin Relu Reshape Round SequenceAt SequenceConstruct "
      "Shape Sign Size Slice Split SplitToSequence Squeeze Tile TopK Transpose "
      "Trilu Unsqueeze Where");
}

static Damage damageOf(double number, bool isAlone) {
  const auto held = static_cast<float>(number);
  if (held == number || std::isnan(number))
    return Damage::None;
  // Among other numbers, one that underflows is as good as 0. Alone, it is an epsilon or a scale.
  if (std::isinf(held) || (held == 0 && isAlone))
    return Damage::Range;
  return std::abs(number) > 0x1p24 ? Damage::Digits : Damage::Fractions;
}

static ElementTypes::Entry entryOf(const Tensor &tensor) {
  ElementTypes::Entry entry{.type = tensor.type};
  if (tensor.type != ElementType::Float64)
    return entry;
  entry.damage = tensor.external ? Damage::Fractions : Damage::None;
  const std::string_view bytes = tensor.data.view();
  for (size_t at = 0; at + sizeof(double) <= bytes.size(); at += sizeof(double)) {
    double number = 0;
    std::memcpy(&number, &bytes[at], sizeof number);
    entry.damage = std::max(entry.damage, damageOf(number, bytes.size() == sizeof number));
  }
  return entry;
}

void ElementTypes::declare(const std::string &name, const Tensor &tensor) {
  declare(name, entryOf(tensor));
}

ElementTypes::Entry ElementTypes::inputOf(const Node &node, size_t index) const {
  return index < node.inputs.size() ? entries_.lookup(node.inputs[index]) : Entry{};
}

ElementTypes::Entry ElementTypes::outputOf(const NodeContext &c, size_t index) const {
  const Node &node = c.node;
  if (node.type == "Constant")
    return entryOf(*constantOf(node));
  if (node.type == "ConstantOfShape") {
    const auto *value = c.find<Tensor>("value");
    return value != nullptr ? entryOf(*value) : Entry{.type = ElementType::Float32};
  }
  if (node.type == "If") {
    const Graph &branch = *node.findSubgraph(c.number(0) != 0 ? "then_branch" : "else_branch");
    return entries_.lookup(branch.outputs[index].name);
  }
  if (isComparison(node) || node.isOneOf("IsInf IsNaN") || (node.type == "Dropout" && index == 1))
    return {.type = ElementType::Bool};
  if (node.isOneOf("ArgMax ArgMin NonZero Shape Size") || (node.type == "TopK" && index == 1))
    return {.type = ElementType::Int64};
  if (const auto *type = c.find<int64_t>(node.type == "Cast" ? "to" : "dtype"))
    return {.type = elementTypeOf(*type)};
  // The TorchScript exporter draws floats like a tensor of integers.
  if (node.type.starts_with("Random") && inputOf(node, 0).type != ElementType::Float64)
    return {.type = ElementType::Float32};
  if (node.type == "OneHot")
    return {.type = inputOf(node, 2).type};
  return {.type = inputOf(node, node.isOneOf("CastLike Where") ? 1 : 0).type};
}

/// Whether f32 has the very result of arithmetic on two constants, as for half of a size.
static bool isExactConstant(const NodeContext &c, const Operand &result) {
  if (!c.node.isOneOf("Add Sub Mul Div") || !c.number(0) || !c.number(1))
    return false;
  const double a = *c.number(0), b = *c.number(1);
  const std::map<std::string_view, double> results{
      {"Add", a + b}, {"Sub", a - b}, {"Mul", a * b}, {"Div", a / b}};
  return c.numberOf(result) == results.at(c.node.type);
}

/// The most damage that the inputs may have, if the node is to give nearly float64's result.
static Damage bearableDamage(const Node &node, ElementType result) {
  // These ops are discontinuous, so the least error can change their result.
  if (isComparison(node) || node.isOneOf("ArgMax ArgMin Ceil Floor Mod OneHot Range Round TopK") ||
      (isCast(node) && bitsOf(result) > 0))
    return Damage::None;
  // In a difference, the digits that were kept may cancel.
  if (node.isOneOf("Add Sub Sum"))
    return Damage::Fractions;
  return neverRounds(node) && result != ElementType::Bool ? Damage::Range : Damage::Digits;
}

Damage ElementTypes::damageAfter(const NodeContext &c, const Operand &result,
                                 ElementType type) const {
  const Node &node = c.node;
  Damage damage = Damage::None;
  for (size_t index = 0; index < (isCast(node) ? 1 : node.inputs.size()); ++index)
    damage = std::max(damage, inputOf(node, index).damage);
  if (damage > bearableDamage(node, type) && !roundsUniformDraw(c))
    throw c.error("needs float64's precision or range, and shardc computes in float32")
        .fix("compute that part in float32 or int64, and export the model again");
  if (type != ElementType::Float64)
    return Damage::None;
  if (isCast(node) && c.known(0) != nullptr &&
      llvm::any_of(c.known(0)->values, [](Size size) { return !llvm::isInt<25>(size.fixed); }))
    return Damage::Digits;
  return neverRounds(node) || (damage == Damage::None && isExactConstant(c, result))
             ? damage
             : Damage::Digits;
}

static bool hasSign(ElementType type) { return toString(type).front() != 'u'; }

bool ElementTypes::mayOverflow(const Node &node, ElementType type) const {
  if (!isCast(node))
    return node.isOneOf("Abs Add CumSum Einsum Mul Neg Pow ReduceL1 ReduceProd ReduceSum "
                        "ReduceSumSquare ScatterElements ScatterND Sub Sum");
  // ONNX leaves open what becomes of a float that does not fit.
  const ElementType from = inputOf(node, 0).type;
  return from != type && bitsOf(from) > 0 &&
         (bitsOf(from) >= bitsOf(type) || (hasSign(from) && !hasSign(type)));
}

Operands ElementTypes::settle(const NodeContext &c, Operands results) {
  const Node &node = c.node;
  const bool readsWideIds = llvm::any_of(
      node.inputs, [&](const std::string &name) { return entries_.lookup(name).holdsWideIds; });
  for (size_t index = 0; index < results.size(); ++index) {
    Operand &result = results[index];
    Entry entry = outputOf(c, index);
    if (!node.isOneOf("Constant ConstantOfShape If"))
      entry.damage = damageAfter(c, result, entry.type);
    const int64_t bits = bitsOf(entry.type);
    entry.holdsWideIds |= readsWideIds && bits >= 32 && !node.isOneOf("Shape Size");
    if (bits > 0 && bits < 64 && !entry.holdsWideIds && mayOverflow(node, entry.type) &&
        !Term(c, result).isBoolean())
      result = wrapped(c, result, bits, hasSign(entry.type));
    // Scattered booleans that add up are still booleans.
    if (entry.type == ElementType::Bool && node.isOneOf("ScatterElements ScatterND"))
      result = Operand(isZero(isZero(Term(c, result))));
    if (!node.outputs[index].empty())
      declare(node.outputs[index], entry);
  }
  return results;
}

} // namespace shardc::ir::onnx
