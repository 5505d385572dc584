// Activations, with PyTorch's slopes at their corners, and dropout.
#include "ir/import/onnx/lowering.h"

#include <llvm/ADT/STLExtras.h>

#include <numbers>
#include <set>

namespace shardc::ir::onnx {

/// x above 0, and `below` of it elsewhere, which must be 0 at 0.
template <typename Below> static Term rectified(const Term &x, const Below &below) {
  const Term above = x.apply("relu");
  return above + below(smaller(x.like(0), x));
}

static Operands lowerLeakyRelu(const NodeContext &c) {
  return {rectified(c.term(0), [&](const Term &x) { return x * c.get("alpha", 0.01F); })};
}

static Operands lowerPRelu(const NodeContext &c) {
  return {rectified(c.term(0), [&](const Term &x) { return x * c.term(1); })};
}

static Term exponentialUnit(const Term &input, double height, double rate = 1) {
  return rectified(input, [&](const Term &x) { return ((x * rate).apply("exp") + -1) * height; });
}

static Operands lowerElu(const NodeContext &c) {
  return {exponentialUnit(c.term(0), c.get("alpha", 1.0F))};
}

static Operands lowerCelu(const NodeContext &c) {
  const double alpha = c.get("alpha", 1.0F);
  return {exponentialUnit(c.term(0), alpha, 1 / alpha)};
}

static Operands lowerSelu(const NodeContext &c) {
  return {exponentialUnit(c.term(0), c.get("alpha", 1.6732632F)) * c.get("gamma", 1.050701F)};
}

static Operands lowerThresholdedRelu(const NodeContext &c) {
  const Term x = c.term(0);
  return {x.combine("keep", isLess(x.like(c.get("alpha", 1.0F)), x))};
}

static Term ramp(const Term &x, double slope, double offset) {
  return (x * slope + offset).apply("clip", {{"low", 0.0}, {"high", 1.0}});
}

static Operands lowerHardSigmoid(const NodeContext &c) {
  return {ramp(c.term(0), c.get("alpha", 0.2F), c.get("beta", 0.5F))};
}

static Term hardSwish(const Term &x) { return x * ramp(x, 1.0 / 6, 0.5); }
static Term mish(const Term &x) { return x * softplus(x).apply("tanh"); }
static Term softsign(const Term &x) { return x / (magnitude(x) + 1); }

static Operands lowerGelu(const NodeContext &c) {
  const Term x = c.term(0), scaled = x * (1 / std::numbers::sqrt2);
  const Term step =
      c.choice("approximate", {"none", "tanh"}) == "none"
          ? scaled.apply("erf")
          : (scaled * (x * x * 0.044715 + 1) * (2 * std::numbers::inv_sqrtpi)).apply("tanh");
  return {x * ((step + 1) * 0.5)};
}

/// Whether a constant's minus infinity can reach the scores, as from a mask.
static bool areMasked(const Term &scores, std::set<ValueId> &visited) {
  if (!scores.isFloat() || !visited.insert(scores.value()).second)
    return false;
  if (const Op *constant = scores.node().makerOf(scores, "constant"))
    return llvm::is_contained(constant->get<Literal>("value").data.as<float>(), -kInfinity);
  for (const OpName op : std::to_array<OpName>(
           {"add", "mul", "div", "keep", "reshape", "broadcast", "transpose", "slice"}))
    for (size_t index = 0; const std::optional<Term> from = scores.source(op, index); ++index)
      if (areMasked(*from, visited))
        return true;
  return false;
}

/// Tells attention from class probabilities, in which a loss must still find a plain `softmax`.
static bool isAttention(const NodeContext &c) {
  return llvm::any_of(c.model.graph.nodes, [&](const Node &node) {
    return (node.type == "MatMul" || node.type == "Dropout" || node.type == "IsNaN") &&
           llvm::is_contained(node.inputs, c.node.outputs.front());
  });
}

static Term softmax(const Term &x) { return x.apply("softmax"); }

/// PyTorch's attention gives zeros where every key is masked, and its exports give NaN.
static Term softmaxOrZeros(const Term &x) {
  const Term hasKey = isZero(isEqual(x.detached().max(-1), x.like(-kInfinity)));
  return softmax(x.combine("keep", hasKey)).combine("keep", hasKey);
}

template <Term (*OverRows)(const Term &)> static Operands lowerOverAxis(const NodeContext &c) {
  const Term x = c.term(0);
  constexpr int64_t kFirstOpsetWithOneAxis = 13;
  if (c.model.opset >= kFirstOpsetWithOneAxis) {
    const auto axis = c.get<int64_t>("axis", -1);
    return {OverRows(x.moved(axis, -1)).moved(-1, axis)};
  }
  const int64_t axis = c.axis(c.get<int64_t>("axis", 1), x.rank());
  return {OverRows(x.reshaped(mergeAxes(c, x.shape(), axis, x.rank()))).reshaped(x.shape())};
}

static Operands lowerSoftmax(const NodeContext &c) {
  std::set<ValueId> visited;
  return areMasked(c.term(0), visited) && isAttention(c) ? lowerOverAxis<softmaxOrZeros>(c)
                                                         : lowerOverAxis<softmax>(c);
}

// `training_mode` is not read: exporters leave it out in training, and a run knows its own mode.
static Operands lowerDropout(const NodeContext &c) {
  const double rate = c.has(1) ? c.constant(1) : c.get("ratio", 0.5F);
  const auto drop = [&](const Term &x) {
    return Term(c, dropout(c, x.value(), rate, c.node.outputs.front())).reshaped(c.shape(0));
  };
  const Term x = c.term(0).beforeInterleaving().value_or(c.term(0));
  const Term result = drop(x), isDropped = isZero(drop(x.like(1).broadcast(x.shape())));
  return c.listed({result, isZero(isDropped).integers()});
}

Lowerings activationLowerings() {
  return {
      {.type = "LeakyRelu", .lower = lowerLeakyRelu, .attributes = {"alpha"}},
      {.type = "PRelu", .lower = lowerPRelu, .maxInputs = 2},
      {.type = "Elu", .lower = lowerElu, .attributes = {"alpha"}},
      {.type = "Celu", .lower = lowerCelu, .attributes = {"alpha"}},
      {.type = "Selu", .lower = lowerSelu, .attributes = {"alpha", "gamma"}},
      {.type = "ThresholdedRelu", .lower = lowerThresholdedRelu, .attributes = {"alpha"}},
      {.type = "HardSigmoid", .lower = lowerHardSigmoid, .attributes = {"alpha", "beta"}},
      {.type = "HardSwish", .lower = lowerAs<hardSwish>},
      {.type = "Mish", .lower = lowerAs<mish>},
      {.type = "Softplus", .lower = lowerAs<softplus>},
      {.type = "Softsign", .lower = lowerAs<softsign>},
      {.type = "Gelu", .lower = lowerGelu, .attributes = {"approximate"}},
      {.type = "Softmax", .lower = lowerSoftmax, .attributes = {"axis"}},
      {.type = "LogSoftmax", .lower = lowerOverAxis<logSoftmax>, .attributes = {"axis"}},
      // The job's seed takes the place of the node's.
      {.type = "Dropout", .lower = lowerDropout, .maxInputs = 3, .attributes = {"ratio", "seed"}},
  };
}

} // namespace shardc::ir::onnx
