// Ops that make patterns from positions, and that surround or repeat a tensor.
#include "ir/core/axes.h"
#include "ir/import/common/positions.h"
#include "ir/import/onnx/lowering.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace shardc::ir::onnx {

static Operands lowerRange(const NodeContext &c) {
  return {arange(c.term(0), c.term(1), c.term(2))};
}

static Operands lowerTrilu(const NodeContext &c) {
  return {triangleOf(c.term(0), c.has(1) ? c.term(1) : Term::integer(c, 0),
                     c.get<int64_t>("upper", 1) != 0)};
}

static Operands lowerEyeLike(const NodeContext &c) {
  const Term eye = isEqual(diagonalsOf(c.term(0)), Term::integer(c, c.get<int64_t>("k", 0)));
  if (const auto *type = c.find<int64_t>("dtype"))
    return {converted(eye, elementTypeOf(*type))};
  return {c.isFloat(0) ? eye.floats() : eye};
}

static Operands lowerOneHot(const NodeContext &c) {
  const double depth = c.constant(1);
  if (std::isnan(depth) || depth < 1 || depth > static_cast<double>(kMaxElements))
    throw c.error("cannot have {} classes", depth);
  const auto classes = static_cast<int64_t>(depth);
  const Term given = c.term(0).integers().unsqueezed(-1), values = c.term(2);
  const Term indices = given + isLess(given, given.like(0)) * Term::integer(c, classes);
  const Term isHot = isEqual(indices, Term::positions(c, classes));
  const Term off = values.at(0, 0), on = values.at(0, 1);
  return {select(isHot, on, off).moved(-1, c.get<int64_t>("axis", -1))};
}

/// Pads an axis with its own elements.
static Term extended(const Term &x, int64_t axis, int64_t before, int64_t after,
                     std::string_view mode) {
  constexpr int64_t kLongestAxis = int64_t{1} << 20;
  const int64_t extent = x.extent(axis), period = mode == "wrap" ? extent : 2 * (extent - 1);
  if (std::min(before, after) < 0 || std::max({before, after, extent}) > kLongestAxis)
    throw x.node().error("cannot pad axis {} by {} and {} in the mode '{}'", axis, before, after,
                         mode);
  Ints positions;
  for (int64_t position = -before; position < extent + after; ++position) {
    const int64_t phase = period == 0 ? 0 : (position % period + period) % period;
    if (mode == "edge")
      positions.push_back(std::clamp<int64_t>(position, 0, extent - 1));
    else
      positions.push_back(phase < extent ? phase : period - phase);
  }
  const Literal literal{.type = Type::i64({std::ssize(positions)}),
                        .data = Bytes::own(Ints(positions))};
  return gathered(x, Term(x.node(), constantOperand(x.node().builder, literal)), axis);
}

static Operands lowerPad(const NodeContext &c) {
  Term x = c.term(0);
  const Ints pads = c.require(c.intsFrom(1, "pads"), "pads");
  const Ints axes = c.axes(c.intsFrom(3, "axes").value_or(axesFrom(0, x.rank())), x.rank());
  if (pads.size() != 2 * axes.size())
    throw c.error("needs two pads for each of {} axes, but has {}", axes.size(), pads.size());
  const std::string mode = c.choice("mode", {"constant", "edge", "reflect", "wrap"});
  const Term fill = c.has(2) ? c.term(2) : x.like(c.get("value", 0.0F));
  for (const auto [index, axis] : llvm::enumerate(axes)) {
    const int64_t before = pads[index], after = pads[index + axes.size()];
    if (before != 0 || after != 0)
      x = mode == "constant" ? x.padded(axis, before, after, fill)
                             : extended(x, axis, before, after, mode);
  }
  return {x};
}

static Operands lowerTile(const NodeContext &c) {
  Term x = c.term(0);
  const std::vector<Size> &repeats = c.sizes(1);
  if (std::ssize(repeats) != x.rank())
    throw c.error("needs a count for each axis of {}", ir::toString(x.shape()));
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    Shape copies = x.shape();
    copies.insert(copies.begin() + axis, c.dim(repeats[axis]));
    if (copies[axis] == Dim(1))
      continue;
    const Term repeated = x.unsqueezed(axis).broadcast(copies);
    x = repeated.reshaped(mergeAxes(c, copies, axis, axis + 2));
  }
  return {x};
}

Lowerings fillLowerings() {
  return {
      {.type = "Range", .lower = lowerRange, .maxInputs = 3},
      {.type = "Trilu", .lower = lowerTrilu, .maxInputs = 2, .attributes = {"upper"}},
      {.type = "EyeLike", .lower = lowerEyeLike, .attributes = {"dtype", "k"}},
      {.type = "OneHot", .lower = lowerOneHot, .maxInputs = 3, .attributes = {"axis"}},
      {.type = "Pad", .lower = lowerPad, .maxInputs = 4, .attributes = {"mode", "pads", "value"}},
      {.type = "Tile", .lower = lowerTile, .maxInputs = 2},
  };
}

} // namespace shardc::ir::onnx
