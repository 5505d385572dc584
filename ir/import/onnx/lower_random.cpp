// Ops that draw random numbers. The job's seed takes the place of a node's.
#include "ir/import/onnx/lowering.h"

namespace shardc::ir::onnx {

static Shape shapeToDraw(const NodeContext &c) {
  const bool isLike = !c.node.isOneOf("RandomNormal RandomUniform");
  Shape shape = isLike ? c.shape(0) : Shape();
  if (!isLike)
    for (const int64_t size : c.require<Ints>("shape"))
      shape.emplace_back(size);
  if (const auto problem = shapeProblem(shape))
    throw c.error("cannot give the shape {}: {}", ir::toString(shape), *problem);
  // An export with a fixed batch has that number where the batch belongs.
  if (!c.fixedBatch || shape.empty() || !isStatic(shape) || shape.front() != Dim(*c.fixedBatch))
    return shape;
  if (*c.fixedBatch == 1)
    throw c.error("draws {}, which may be for each example or for the whole batch",
                  ir::toString(shape));
  if (!isLike)
    shape.front() = Dim::batch();
  return shape;
}

static Term drawnFloats(const NodeContext &c, Distribution kind) {
  return {c, randomNumbers(c, shapeToDraw(c), kind, c.node.outputs.front())};
}

static void checkDrawsFloats(const NodeContext &c) {
  const auto *given = c.find<int64_t>("dtype");
  const ElementType type = given != nullptr ? elementTypeOf(*given) : ElementType::Float32;
  if (type != ElementType::Float32 && type != ElementType::Float64)
    throw c.error("draws {}, which shardc does not compute with", toString(type))
        .fix("draw float32 values");
}

static Operands lowerRandomUniform(const NodeContext &c) {
  checkDrawsFloats(c);
  const double low = c.get("low", 0.0F), high = c.get("high", 1.0F);
  return {drawnFloats(c, Distribution::Uniform) * (high - low) + low};
}

static Operands lowerRandomNormal(const NodeContext &c) {
  checkDrawsFloats(c);
  return {drawnFloats(c, Distribution::Normal) * c.get("scale", 1.0F) + c.get("mean", 0.0F)};
}

static Operands lowerBernoulli(const NodeContext &c) {
  const Term isOne = isLess(drawnFloats(c, Distribution::Uniform), c.term(0));
  const auto *type = c.find<int64_t>("dtype");
  return {type != nullptr ? converted(isOne, elementTypeOf(*type)) : isOne};
}

Lowerings randomLowerings() {
  return {
      {.type = "RandomUniform",
       .lower = lowerRandomUniform,
       .maxInputs = 0,
       .attributes = {"dtype", "high", "low", "seed", "shape"}},
      {.type = "RandomUniformLike",
       .lower = lowerRandomUniform,
       .attributes = {"dtype", "high", "low", "seed"}},
      {.type = "RandomNormal",
       .lower = lowerRandomNormal,
       .maxInputs = 0,
       .attributes = {"dtype", "mean", "scale", "seed", "shape"}},
      {.type = "RandomNormalLike",
       .lower = lowerRandomNormal,
       .attributes = {"dtype", "mean", "scale", "seed"}},
      {.type = "Bernoulli", .lower = lowerBernoulli, .attributes = {"dtype", "seed"}},
  };
}

} // namespace shardc::ir::onnx
