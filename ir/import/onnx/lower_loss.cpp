// Losses over classes, which lie on axis 1.
#include "ir/core/axes.h"
#include "ir/import/onnx/lowering.h"

namespace shardc::ir::onnx {

/// 1 for each label that counts; empty if all do.
static std::optional<Term> countedLabels(const NodeContext &c) {
  const auto *ignored = c.find<int64_t>("ignore_index");
  if (ignored == nullptr || (*ignored < 0 && c.makerOf(c.input(1), "iota") != nullptr))
    return std::nullopt;
  return isZero(isEqual(c.term(1), Term::integer(c, *ignored)));
}

/// `lossOf` takes the scores with their classes last, and the labels.
static Term reducedLoss(const NodeContext &c, Term (*lossOf)(const Term &, const Term &)) {
  const std::optional<Term> counted = countedLabels(c);
  const Term labels = counted ? c.term(1) * *counted : c.term(1);
  Term terms = lossOf(c.term(0).moved(1, -1), labels);
  std::optional<Term> weights;
  if (c.has(2)) {
    // PyTorch never trains the classes' weights, though an export may store them as it does others.
    weights = gathered(c.term(2).detached(), labels);
    terms = terms * *weights;
  }
  if (counted) {
    terms = terms.combine("keep", counted->floats());
    weights = weights ? *weights * counted->floats() : counted->floats();
  }

  const std::string reduction = c.choice("reduction", {"mean", "sum", "none"});
  if (reduction == "none")
    return terms;
  const Ints axes = axesFrom(0, terms.rank());
  if (reduction == "mean" && !weights)
    return {c, meanOver(c, terms.value(), axes)};
  const Term sum(c, sumOver(c, terms.value(), axes));
  return reduction == "sum" ? sum : sum / Term(c, sumOver(c, weights->value(), axes));
}

static Term crossEntropyOf(const Term &logits, const Term &labels) {
  const NodeBuilder &c = logits.node();
  return {c, c.builder.add("softmax_cross_entropy", {logits.value(), labels.value()})};
}

static Term negativeScoreOf(const Term &scores, const Term &labels) {
  return -scores.picked(labels.unsqueezed(-1)).squeezed(-1);
}

static Operands lowerCrossEntropyLoss(const NodeContext &c) {
  return c.listed(
      {reducedLoss(c, crossEntropyOf), logSoftmax(c.term(0).moved(1, -1)).moved(-1, 1)});
}

static Operands lowerLikelihoodLoss(const NodeContext &c) {
  return {reducedLoss(c, negativeScoreOf)};
}

Lowerings lossLowerings() {
  const std::vector<std::string_view> attributes{"ignore_index", "reduction"};
  return {
      {.type = "SoftmaxCrossEntropyLoss",
       .lower = lowerCrossEntropyLoss,
       .maxInputs = 3,
       .attributes = attributes},
      {.type = "NegativeLogLikelihoodLoss",
       .lower = lowerLikelihoodLoss,
       .maxInputs = 3,
       .attributes = attributes},
  };
}

} // namespace shardc::ir::onnx
