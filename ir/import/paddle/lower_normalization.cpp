#include "ir/import/paddle/lowering.h"
#include "ir/ops/optimizer.h"

namespace shardc::ir::paddle {

static ValueId scaledAndShifted(const NodeContext &c, ValueId x, std::string_view scale,
                                std::string_view shift) {
  if (c.has(scale)) {
    // Paddle's default. Without a startup program it would start at zero, as a bias does.
    if (c.makerOf(c.input(scale), "read") != nullptr)
      c.parameter(scale).initializer = {.kind = "constant", .settings = {{"value", 1}}};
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

/// 1.x's l2_normalize.
static Operands lowerNorm(const NodeContext &c) {
  Shape kept = c.shape();
  kept[c.axis(c.integer("axis", -1), c.rank())] = 1;
  const ValueId squares = c.builder.sumTo(c.add("mul", {c.value(), c.value()}), kept);
  return {c.add("div", {c.value(), c.add("sqrt", {c.plus(squares, c.number("epsilon", 1e-10))})})};
}

Lowerings normalizationLowerings() {
  return {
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
