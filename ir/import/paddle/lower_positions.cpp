// Ops that make patterns from positions, or draw positions.
#include "ir/import/common/positions.h"
#include "ir/import/paddle/lowering.h"

#include <limits>

namespace shardc::ir::paddle {

static Operands lowerRange(const NodeContext &c) {
  const auto scalar = [&](std::string_view slot) { return c.term(slot).reshaped({}); };
  return {arange(scalar("Start"), scalar("End"), scalar("Step"))};
}

static Operands lowerTriangle(const NodeContext &c) {
  return {triangleOf(c.term(), Term::integer(c, c.integer("diagonal", 0)), !c.flag("lower"))};
}

static Operands lowerSequenceMask(const NodeContext &c) {
  const int64_t length = c.integer("maxlen", -1, {"MaxLenTensor"});
  if (length < 1 || length > kMaxElements)
    throw c.error("has no fixed maxlen, so its shape would depend on the data")
        .fix("give it the length that the sequences are padded to");
  const Term lengths = c.term().unsqueezed(-1), positions = Term::positions(c, length);
  const Term mask = isLess(lengths.isFloat() ? positions.floats() : positions, lengths);
  return {holdsIntegers(dtypeOf(c, "out_dtype")) ? mask.integers() : mask.floats()};
}

static Operands lowerMultinomial(const NodeContext &c) {
  const Term weights = c.term().detached();
  const int64_t count = c.integer("num_samples", 1);
  const auto uniform = [&](const Shape &shape) {
    if (const auto problem = shapeProblem(shape))
      throw c.error("cannot draw {}: {}", toString(shape), *problem);
    return Term(c, randomNumbers(c, shape, Distribution::Uniform, c.drawName()));
  };
  if (c.flag("replacement")) {
    const Term sums = runningSums(weights, -1), total = sums.sliced(-1, sums.extent(-1) - 1, 1);
    Shape shape = weights.shape();
    shape.back() = count;
    return {firstAbove(sums, uniform(shape) * total)};
  }
  // Each class waits an exponential time at its own rate, and the first to arrive are drawn.
  const Term waits = -(1 - uniform(weights.shape())).apply("log");
  const Term speeds = weights / larger(waits, waits.like(std::numeric_limits<float>::epsilon()));
  return {positionsOfLargest(speeds, static_cast<double>(count))};
}

Lowerings positionLowerings() {
  return {
      {.type = "range", .lower = lowerRange, .inputs = {"Start", "End", "Step"}},
      {.type = "tril_triu", .lower = lowerTriangle},
      {.type = "sequence_mask",
       .lower = lowerSequenceMask,
       .inputs = {"X", "MaxLenTensor"},
       .outputs = {"Y"}},
      {.type = "multinomial", .lower = lowerMultinomial},
  };
}

} // namespace shardc::ir::paddle
