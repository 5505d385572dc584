// Ops that scale each example by statistics of its own.
#include "ir/core/axes.h"
#include "ir/import/onnx/lowering.h"

namespace shardc::ir::onnx {

namespace {

struct Standardized {
  Term values, mean, inverseDeviation;
};

} // namespace

/// Standardizes the input over the axes from `first` on.
static Standardized standardized(const NodeContext &c, int64_t first) {
  const Term x = c.term(0);
  const Ints axes = axesFrom(first, x.rank());
  Shape kept = x.shape();
  std::fill(kept.begin() + first, kept.end(), Dim(1));
  const auto meanOf = [&](const Term &term) {
    return Term(c, meanOver(c, term.value(), axes)).reshaped(kept);
  };
  const Term mean = meanOf(x), centred = x - mean;
  const Term inverse = 1 / (meanOf(centred * centred) + c.get("epsilon", 1e-5F)).apply("sqrt");
  return {.values = centred * inverse, .mean = mean, .inverseDeviation = inverse};
}

static Operands lowerLayerNormalization(const NodeContext &c) {
  const auto [values, mean, inverseDeviation] =
      standardized(c, c.axis(c.get<int64_t>("axis", -1), c.term(0).rank()));
  const Term scaled = values * c.term(1);
  return c.listed({c.has(2) ? scaled + c.term(2) : scaled, mean, inverseDeviation});
}

static Operands lowerInstanceNormalization(const NodeContext &c) {
  const int64_t rank = c.term(0).rank();
  const Term values = standardized(c, c.axis(2, rank)).values;
  Shape byChannel(rank - 1, Dim(1));
  byChannel.front() = values.dim(1);
  const Term scaled = values * c.term(1).reshaped(byChannel);
  return {scaled + c.term(2).reshaped(byChannel)};
}

static Operands lowerLpNormalization(const NodeContext &c) {
  const Term x = c.term(0);
  const auto axis = c.get<int64_t>("axis", -1), order = c.get<int64_t>("p", 2);
  if (order != 1 && order != 2)
    throw c.error("has a 'p' of {}, which is neither 1 nor 2", order);
  const Term norm = order == 1 ? magnitude(x).sum(axis) : normFromSquares((x * x).sum(axis));
  return {x / (norm + isZero(norm))};
}

Lowerings normalizationLowerings() {
  return {
      // `stash_type` asks for statistics in float32 at least.
      {.type = "LayerNormalization",
       .lower = lowerLayerNormalization,
       .maxInputs = 3,
       .attributes = {"axis", "epsilon", "stash_type"}},
      {.type = "InstanceNormalization",
       .lower = lowerInstanceNormalization,
       .maxInputs = 3,
       .attributes = {"epsilon"}},
      {.type = "LpNormalization", .lower = lowerLpNormalization, .attributes = {"axis", "p"}},
  };
}

} // namespace shardc::ir::onnx
