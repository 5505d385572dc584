#include "ir/import/common/batch_norm.h"
#include "ir/import/paddle/counters.h"
#include "ir/import/paddle/lowering.h"
#include "ir/import/paddle/ragged_rows.h"
#include "ir/ops/optimizer.h"

namespace shardc::ir::paddle {

/// Gives a parameter Paddle's default, for want of a startup program.
static void startAt(const NodeContext &c, std::string_view slot, double value) {
  if (c.makerOf(c.input(slot), "read") != nullptr)
    c.parameter(slot).initializer = {.kind = "constant", .settings = {{"value", value}}};
}

static ValueId scaledAndShifted(const NodeContext &c, ValueId x, std::string_view scale,
                                std::string_view shift) {
  if (c.has(scale)) {
    startAt(c, scale, 1);
    x = c.add("mul", {x, c.value(scale)});
  }
  return c.has(shift) ? c.add("add", {x, c.value(shift)}) : x;
}

/// The three statistics grow by each batch's, as on Paddle's servers. One process of Paddle hands
/// those to the optimizer as gradients, which shrinks the count and the squares.
static Operands lowerDataNorm(const NodeContext &c) {
  if (c.integer("slot_dim", -1) > 0)
    throw c.error("has a slot_dim, which shardc does not support").fix("leave slot_dim at -1");
  constexpr double kFirstCount = 1e4;
  const double decay = c.number("summary_decay_rate", 0.9999999);
  for (const auto &[slot, first] : {std::pair{"BatchSize", kFirstCount}, std::pair{"BatchSum", 0.0},
                                    std::pair{"BatchSquareSum", kFirstCount}}) {
    Parameter &statistic = c.parameter(slot);
    statistic.initializer = {.kind = "constant", .settings = {{"value", first}}};
    statistic.update = {.kind = std::string(kAccumulate), .settings = {{"decay", decay}}};
  }
  const ValueId count = c.value("BatchSize"), sum = c.value("BatchSum");
  const ValueId squares = c.value("BatchSquareSum");
  const ValueId x =
      c.add("observe", {c.value(), count, sum, squares}, {{"epsilon", c.number("epsilon", 1e-4)}});
  const ValueId centred = c.add("sub", {x, c.fixed(c.add("div", {sum, count}))});
  const ValueId y =
      c.add("mul", {centred, c.fixed(c.add("sqrt", {c.add("div", {count, squares})}))});
  return {c.flag("enable_scale_and_shift") ? scaledAndShifted(c, y, "scale_w", "bias") : y};
}

static Operands lowerLayerNorm(const NodeContext &c) {
  const int64_t axis = c.axis(c.integer("begin_norm_axis", 1), c.rank());
  const Shape shape = mergeAxes(c, c.shape(), axis, c.rank());
  const auto meanFactor = 1 / static_cast<double>(fixedExtent(c, shape, axis));
  const ValueId rows = c.builder.reshape(c.value(), shape);
  const ValueId centred = c.add("sub", {rows, c.times(c.rowSums(rows), meanFactor)});
  const ValueId variance = c.times(c.rowSums(c.add("mul", {centred, centred})), meanFactor);
  const ValueId deviation = c.add("sqrt", {c.plus(variance, c.number("epsilon", 1e-5))});
  const ValueId y = scaledAndShifted(c, c.add("div", {centred, deviation}), "Scale", "Bias");
  return {c.builder.reshape(y, c.shape())};
}

static Operands lowerBatchNorm(const NodeContext &c) {
  const int64_t channels = c.node.get<std::string>("data_layout") == "NHWC" ? -1 : 1;
  const auto weight = [&](std::string_view slot, double fallback) {
    if (!c.has(slot))
      return c.builder.broadcast(c.scalar(fallback), c.shape("Mean"));
    startAt(c, slot, fallback);
    return c.value(slot);
  };
  const bool isInference = c.flag("is_test") && !c.flag("trainable_statistics");
  const Operands results =
      batchNormalized(c, {.x = c.term().moved(channels, 1).value(),
                          .scale = weight("Scale", 1),
                          .bias = weight("Bias", 0),
                          .mean = weight("Mean", 0),
                          .variance = weight("Variance", 1),
                          .epsilon = c.number("epsilon", 1e-5),
                          .momentum = c.number("momentum", 0.9, {"MomentumTensor"}),
                          .keepsStatistics = isInference || c.flag("use_global_stats")});
  return {Term(c, results.front()).moved(1, channels)};
}

/// The gradient of the two counters is the example's show and click, whatever the loss.
static Operands lowerCvm(const NodeContext &c) {
  const Term x = c.term(), counters = x.sliced(1, 0, kCounters);
  const Term rest = x.sliced(1, kCounters, x.extent(1) - kCounters);
  Term counted = c.term("CVM").floats().detached();
  if (c.lengthsOf(x))
    counted = RaggedRows(c, "X").spread(counted);
  const Term term = (counters - counters.detached()) * counted;
  c.effects.lossTerms.push_back(c.builder.sumTo(term.value(), {}));
  if (!c.flag("use_cvm", true))
    return {rest};
  const Term logs = (counters.detached() + 1).apply("log"), shows = logs.sliced(1, 0, 1);
  return {joined({shows, logs.sliced(1, 1, 1) - shows, rest}, 1)};
}

/// 1.x's l2_normalize.
static Operands lowerNorm(const NodeContext &c) {
  Shape kept = c.shape();
  kept[c.axis(c.integer("axis", -1), c.rank())] = 1;
  const ValueId squares = c.builder.sumTo(c.add("mul", {c.value(), c.value()}), kept);
  return {c.add("div", {c.value(), c.add("sqrt", {c.plus(squares, c.number("epsilon", 1e-10))})})};
}

Lowerings normalizationLowerings() {
  const auto batchNorm = [](std::string_view type) {
    return Lowering{.type = type,
                    .lower = lowerBatchNorm,
                    .inputs = {"X", "Scale", "Bias", "Mean", "Variance", "MomentumTensor"},
                    .outputs = {"Y"}};
  };
  return {
      batchNorm("batch_norm"),
      batchNorm("sync_batch_norm"),
      {.type = "cvm", .lower = lowerCvm, .inputs = {"X", "CVM"}, .outputs = {"Y"}},
      {.type = "data_norm",
       .lower = lowerDataNorm,
       .inputs = {"X", "BatchSize", "BatchSum", "BatchSquareSum", "scale_w", "bias"},
       .outputs = {"Y"}},
      {.type = "layer_norm",
       .lower = lowerLayerNorm,
       .inputs = {"X", "Scale", "Bias"},
       .outputs = {"Y"}},
      {.type = "norm", .lower = lowerNorm},
  };
}

} // namespace shardc::ir::paddle
