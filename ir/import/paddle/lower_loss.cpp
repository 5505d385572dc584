// Paddle passes no gradient to a label, so each is read as a constant.
#include "ir/import/paddle/lowering.h"

namespace shardc::ir::paddle {

/// Float labels in the shape of the predictions.
static ValueId labelsFor(const NodeContext &c, std::string_view prediction, std::string_view slot) {
  const Operand labels = c.aligned({c.input(prediction), c.input(slot)}).back();
  return c.builder.reshape(c.fixed(labels), c.shape(prediction));
}

/// 1 for each label that counts, and 0 for one that is `ignore_index`.
static ValueId countedLabels(const NodeContext &c, ValueId classes) {
  constexpr int64_t kDefault = -100;
  return c.differs(
      classes, c.valueOf(KnownInts{.values = {{.fixed = c.integer("ignore_index", kDefault)}}}));
}

static Operands lowerLogLoss(const NodeContext &c) {
  const ValueId p = c.value("Predicted"), label = labelsFor(c, "Predicted", "Labels");
  const auto term = [&](ValueId weight, ValueId probability) {
    return c.add("mul", {weight, c.add("log", {c.plus(probability, c.number("epsilon", 1e-4))})});
  };
  const ValueId hit = term(label, p), miss = term(c.oneMinus(label), c.oneMinus(p));
  return {c.add("neg", {c.add("add", {hit, miss})})};
}

static Operands lowerBce(const NodeContext &c) {
  return {c.add("bce", {c.value(), labelsFor(c, "X", "Label")})};
}

/// Zeros, whose gradient by `x` is `slope`: for where Paddle's is not the loss's derivative.
static ValueId zerosWithSlope(const NodeContext &c, ValueId x, ValueId slope) {
  return c.add("mul", {c.fixed(slope), c.add("sub", {x, c.fixed(x)})});
}

/// What `pos_weight` adds to the loss, as 2.6 computes it.
static ValueId extraForWeight(const NodeContext &c) {
  c.options.refuseToTrain(
      c.error("has a pos_weight, whose gradient in Paddle 2.6 is weight * sigmoid(x) - label and "
              "does not favour the positives")
          .fix("remove it, and multiply each example's loss by 1 + (weight - 1) * label"));
  const ValueId x = c.value(), excess = c.plus(c.fixed(c.input("pos_weight")), -1);
  const ValueId tail = c.add("log", {c.plus(c.add("exp", {c.add("neg", {c.add("abs", {x})})}), 1)});
  return c.add(
      "mul", {excess, c.add("add", {c.fixed(tail), zerosWithSlope(c, x, c.add("sigmoid", {x}))})});
}

/// Paddle 3 weighs the loss of a positive. Its Python has already mixed the label into the weight.
static ValueId extraForPositives(const NodeContext &c) {
  const ValueId ones = c.builder.broadcast(c.scalar(1), c.shape());
  const ValueId excess = c.plus(c.fixed(c.input("pos_weight")), -1);
  return c.add("mul", {excess, c.add("bce_with_logits", {c.value(), ones})});
}

static Operands lowerSigmoidCrossEntropy(const NodeContext &c) {
  const ValueId labels = labelsFor(c, "X", "Label");
  const ValueId counts = countedLabels(c, c.add("to_int", {labels}));
  ValueId loss = c.add("bce_with_logits", {c.value(), c.add("keep", {labels, counts})});
  if (c.has("pos_weight"))
    loss = c.add("add", {loss, c.graph.program.isPir ? extraForPositives(c) : extraForWeight(c)});
  loss = c.add("keep", {loss, counts});
  if (c.flag("normalize"))
    loss = c.add("div", {loss, c.add("max", {c.builder.sumTo(counts, {}), c.scalar(1e-5)})});
  return {loss};
}

namespace {

/// One class for each row of scores. An ignored one has become 0.
struct Classes {
  ValueId numbers, counts;
};

} // namespace

static Classes classesFor(const NodeContext &c, ValueId scores) {
  Shape shape = c.shapeOf(scores);
  shape.pop_back();
  const ValueId given = c.valueOf(c.aligned({scores, c.input("Label")}).back());
  const ValueId labels = c.builder.reshape(given, shape), counts = countedLabels(c, labels);
  return {.numbers = c.add("mul", {labels, c.add("to_int", {counts})}), .counts = counts};
}

/// Each row's element at its class.
static ValueId pick(const NodeContext &c, ValueId rows, ValueId classes) {
  const Shape shape = c.shapeOf(rows);
  const int64_t last = std::ssize(shape) - 1;
  return sumOver(c, c.add("keep", {rows, c.oneHot(classes, fixedExtent(c, shape, last))}), {last});
}

static ValueId hardCrossEntropy(const NodeContext &c, ValueId scores, bool areLogits) {
  const auto [classes, counts] = classesFor(c, scores);
  if (areLogits)
    return c.add("keep", {c.add("softmax_cross_entropy", {scores, classes}), counts});
  const ValueId probabilities = c.select(counts, pick(c, scores, classes), c.scalar(1));
  return c.add("neg", {c.add("log", {probabilities})});
}

static ValueId softCrossEntropy(const NodeContext &c, ValueId scores, ValueId labels,
                                bool areLogits) {
  const auto weighed = [&](ValueId weights, ValueId x) {
    return c.rowSums(c.add("mul", {weights, x}));
  };
  if (!areLogits) {
    const ValueId safe = c.select(c.differs(labels, c.scalar(0)), scores, c.scalar(1));
    return c.add("neg", {weighed(labels, c.add("log", {safe}))});
  }
  // Paddle's gradient is the softmax less the labels, even where they do not add up to 1.
  const ValueId slope = c.add("sub", {c.add("softmax", {scores}), labels});
  return c.add("sub", {c.rowSums(zerosWithSlope(c, scores, slope)),
                       c.fixed(weighed(labels, c.logSoftmax(scores)))});
}

/// The loss along an axis, which stays with a size of 1.
static ValueId crossEntropy(const NodeContext &c, std::string_view slot, int64_t axis,
                            bool areLogits) {
  Shape shape = c.shape(slot);
  fixedExtent(c, shape, axis);
  shape[axis] = 1;
  const auto classesLast = [&](ValueId x) {
    Ints order;
    for (int64_t each = 0; each < std::ssize(shape); ++each)
      if (each != axis)
        order.push_back(each);
    order.push_back(axis);
    return std::ranges::is_sorted(order) ? x : c.add("transpose", {x}, {{"order", order}});
  };
  const ValueId scores = classesLast(c.value(slot));
  const ValueId loss =
      c.flag("soft_label")
          ? softCrossEntropy(c, scores, classesLast(labelsFor(c, slot, "Label")), areLogits)
          : hardCrossEntropy(c, scores, areLogits);
  return c.builder.reshape(loss, shape);
}

static Operands lowerCrossEntropy(const NodeContext &c) {
  return {crossEntropy(c, "X", c.axis(-1, c.rank()), /*areLogits=*/false)};
}

static Operands lowerSoftmaxCrossEntropy(const NodeContext &c) {
  const int64_t axis = c.axis(c.integer("axis", -1), c.rank("Logits"));
  const bool areLogits = c.flag("use_softmax", true);
  const ValueId loss = crossEntropy(c, "Logits", axis, areLogits);
  ValueId softmax = c.value("Logits");
  if (areLogits)
    softmax = c.swapWithLast(c.add("softmax", {c.swapWithLast(softmax, axis)}), axis);
  return {loss, c.fixed(softmax)};
}

static Operands lowerNllLoss(const NodeContext &c) {
  if (c.rank() != 2)
    throw c.error("needs a matrix of logarithms, but has {}", toString(c.shape()));
  const auto [classes, counts] = classesFor(c, c.value());
  ValueId weights = counts;
  if (c.has("Weight"))
    weights = c.add("mul", {counts, c.add("lookup", {c.fixed(c.input("Weight")), classes})});
  const ValueId loss = c.add("neg", {c.add("mul", {pick(c, c.value(), classes), weights})});
  const auto reduction = c.node.get<std::string>("reduction", "mean");
  if (reduction == "none")
    return {loss};
  const ValueId sum = c.builder.sumTo(loss, {});
  if (reduction == "sum")
    return {sum};
  const ValueId total = c.builder.sumTo(weights, {});
  return {c.add("div", {sum, c.select(c.differs(total, c.scalar(0)), total, c.scalar(1))})};
}

static Operands lowerHuberLoss(const NodeContext &c) {
  const double delta = c.number("delta", 1);
  const ValueId residual = c.add("sub", {c.value("Y"), c.value("X")});
  const ValueId slope = c.fixed(c.add("clip", {residual}, {{"low", -delta}, {"high", delta}}));
  return {c.add("mul", {slope, c.add("sub", {residual, c.times(slope, 0.5)})})};
}

Lowerings lossLowerings() {
  const std::vector<std::string_view> inputs{"X", "Label"};
  return {
      {.type = "log_loss",
       .lower = lowerLogLoss,
       .inputs = {"Predicted", "Labels"},
       .outputs = {"Loss"}},
      {.type = "bce_loss", .lower = lowerBce, .inputs = inputs},
      {.type = "sigmoid_cross_entropy_with_logits",
       .lower = lowerSigmoidCrossEntropy,
       .inputs = {"X", "Label", "pos_weight"}},
      {.type = "cross_entropy", .lower = lowerCrossEntropy, .inputs = inputs, .outputs = {"Y"}},
      {.type = "cross_entropy2", .lower = lowerCrossEntropy, .inputs = inputs, .outputs = {"Y"}},
      {.type = "softmax_with_cross_entropy",
       .lower = lowerSoftmaxCrossEntropy,
       .inputs = {"Logits", "Label"},
       .outputs = {"Loss", "Softmax"}},
      {.type = "nll_loss", .lower = lowerNllLoss, .inputs = {"X", "Label", "Weight"}},
      {.type = "huber_loss", .lower = lowerHuberLoss, .inputs = {"X", "Y"}},
  };
}

} // namespace shardc::ir::paddle
