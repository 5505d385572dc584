#include "ir/import/onnx/lowering.h"

#include <algorithm>
#include <numeric>

namespace shardc::ir::onnx {

/// In rising order, and empty if the node reduces nothing.
static Ints reducedAxes(const NodeContext &c) {
  const int64_t rank = std::ssize(c.shape(0));
  Ints axes = c.axes(c.intsFrom(1, "axes").value_or(Ints{}), rank);
  if (axes.empty() && c.get<int64_t>("noop_with_empty_axes", 0) == 0) {
    axes.resize(rank);
    std::iota(axes.begin(), axes.end(), 0);
  }
  std::ranges::sort(axes);
  return axes;
}

static ValueId withKeptAxes(const NodeContext &c, ValueId reduced, const Ints &axes) {
  if (c.get<int64_t>("keepdims", 1) == 0)
    return reduced;
  Shape shape = c.shape(0);
  for (const int64_t axis : axes)
    shape[axis] = 1;
  return c.builder.reshape(reduced, shape);
}

static Operands lowerReduceSum(const NodeContext &c) {
  const Ints axes = reducedAxes(c);
  return {withKeptAxes(c, sumOver(c, c.value(0), axes), axes)};
}

static Operands lowerReduceMean(const NodeContext &c) {
  const Ints axes = reducedAxes(c);
  return {withKeptAxes(c, meanOver(c, c.value(0), axes), axes)};
}

Lowerings reductionLowerings() {
  const std::vector<std::string_view> attributes{"axes", "keepdims", "noop_with_empty_axes"};
  return {
      {.type = "ReduceSum", .lower = lowerReduceSum, .maxInputs = 2, .attributes = attributes},
      {.type = "ReduceMean", .lower = lowerReduceMean, .maxInputs = 2, .attributes = attributes},
  };
}

} // namespace shardc::ir::onnx
