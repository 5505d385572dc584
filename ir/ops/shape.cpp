#include "ir/core/ragged.h"
#include "ir/ops/families.h"

#include <llvm/ADT/STLExtras.h>

#include <numeric>

namespace shardc::ir {

/// The `axis` attribute, which must name a fixed size of the first operand.
static int64_t staticAxis(const OpView &op) {
  const auto axis = op.get<int64_t>("axis");
  if (axis < 0 || axis >= op.dense(0).rank())
    throw op.error("has axis {}, which {} lacks", axis, toString(op.operand(0)));
  if (!op.operand(0).shape[axis].isStatic())
    throw op.error("works along axis {} of {}, whose size varies with the batch", axis,
                   toString(op.operand(0)));
  return axis;
}

static std::vector<std::string> symbolsOf(const Shape &shape) {
  std::vector<std::string> symbols;
  for (const Dim &dim : shape)
    if (!dim.isStatic())
      symbols.push_back(dim.symbol);
  std::ranges::sort(symbols);
  return symbols;
}

static Types reshapeType(const OpView &op) {
  const Shape &from = op.dense(0).shape, &to = op.get<Shape>("shape");
  if (staticProduct(from) != staticProduct(to) || symbolsOf(from) != symbolsOf(to))
    throw op.error("cannot turn {} into {}", toString(from), toString(to));
  return {op.operand(0).withShape(to)};
}

// An element stays with its example only if as many elements lie outside the batch axis as before.
static bool reshapeMixes(const OpView &op) {
  const auto outside = [](llvm::ArrayRef<Dim> shape) {
    return staticProduct(shape.take_while([](const Dim &dim) { return dim.isStatic(); }));
  };
  return outside(op.operand(0).shape) != outside(op.result().shape);
}

static void reshapeGradient(GradBuilder &b) {
  b.accumulate(0, b.reshape(b.resultGradient(), b.shapeOf(b.operand(0))));
}

static Types alignType(const OpView &op) {
  Type type = op.dense(0);
  if (!isRagged(type) || type.shape.front().factor != 1)
    throw op.error("needs one row for each element of a ragged input, but has {}", toString(type));
  for (const size_t index : {1, 2})
    if (op.operand(index) != Type::i64({Dim::batch()}))
      throw op.error("needs lengths of type i64[B], but has {}", toString(op.operand(index)));
  type.shape.front().symbol = op.get<std::string>("count");
  return {type};
}

static void alignGradient(GradBuilder &b) {
  b.accumulate(0, b.add("align_segments", {b.resultGradient(), b.operand(2), b.operand(1)},
                        {{"count", b.shapeOf(b.operand(0)).front().symbol}}));
}

static Types broadcastToType(const OpView &op) {
  const auto &to = op.get<Shape>("shape");
  if (broadcastShapes(op.dense(0).shape, to) != to)
    throw op.error("cannot stretch {} to {}", toString(op.operand(0)), toString(to));
  return {op.operand(0).withShape(to)};
}

static Types transposeType(const OpView &op) {
  const auto &order = op.get<Ints>("order");
  Ints axes(op.dense(0).shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  if (!std::ranges::is_permutation(order, axes))
    throw op.error("needs each axis of {} once in its order", toString(op.operand(0)));
  Shape shape;
  for (const int64_t axis : order)
    shape.push_back(op.operand(0).shape[axis]);
  return {op.operand(0).withShape(shape)};
}

static void transposeGradient(GradBuilder &b) {
  const auto &order = b.op().get<Ints>("order");
  Ints inverse(order.size());
  for (const auto [to, from] : llvm::enumerate(order))
    inverse[from] = static_cast<int64_t>(to);
  b.accumulate(0, b.add("transpose", {b.resultGradient()}, {{"order", inverse}}));
}

static Types concatType(const OpView &op) {
  const int64_t axis = staticAxis(op);
  Type joined = op.operand(0);
  for (size_t index = 1; index < op.operandCount(); ++index) {
    Type expected = joined;
    if (op.dense(index).rank() == joined.rank())
      expected.shape[axis] = op.operand(index).shape[axis].factor;
    if (op.operand(index) != expected)
      throw op.error("cannot join {} and {} along axis {}", toString(op.operand(0)),
                     toString(op.operand(index)), axis);
    joined.shape[axis].factor += expected.shape[axis].factor;
  }
  return {joined};
}

static void concatGradient(GradBuilder &b) {
  const auto axis = b.op().get<int64_t>("axis");
  int64_t start = 0;
  for (size_t index = 0; index < b.op().operands.size(); ++index) {
    const int64_t size = b.shapeOf(b.operand(index))[axis].factor;
    if (b.wants(index))
      b.accumulate(index, b.add("slice", {b.resultGradient()},
                                {{"axis", axis}, {"start", start}, {"size", size}}));
    start += size;
  }
}

static void checkRange(const OpView &op, int64_t count, int64_t extent) {
  const auto start = op.get<int64_t>("start"), step = op.get<int64_t>("step");
  const bool fits = count >= 1 && start >= 0 && start < extent && step != 0 && step >= -extent &&
                    count - 1 <= (step > 0 ? (extent - 1 - start) / step : start / -step);
  if (!fits || step > extent)
    throw op.error("cannot take {} of {} positions from {} in steps of {}", count, extent, start,
                   step);
}

static Types sliceType(const OpView &op) {
  Type type = op.operand(0);
  Dim &dim = type.shape[staticAxis(op)];
  checkRange(op, op.get<int64_t>("size"), dim.factor);
  dim = op.get<int64_t>("size");
  return {type};
}

static void sliceGradient(GradBuilder &b) {
  Attributes attributes = b.op().attributes;
  attributes["size"] = b.shapeOf(b.operand(0))[b.op().get<int64_t>("axis")].factor;
  b.accumulate(0, b.add("slice_grad", {b.resultGradient()}, attributes));
}

static Types sliceGradType(const OpView &op) {
  Type type = op.operand(0);
  Dim &dim = type.shape[staticAxis(op)];
  checkRange(op, dim.factor, std::clamp<int64_t>(op.get<int64_t>("size"), 0, kMaxElements));
  dim = op.get<int64_t>("size");
  return {type};
}

static Types reduceSumType(const OpView &op) {
  Shape shape = op.dense(0, DType::F32).shape;
  int64_t limit = std::ssize(shape);
  for (const int64_t axis : llvm::reverse(op.get<Ints>("axes"))) {
    if (axis < 0 || axis >= limit)
      throw op.error("needs rising axes of {}, but has {}", toString(op.operand(0)), axis);
    shape.erase(shape.begin() + axis);
    limit = axis;
  }
  return {Type::f32(shape)};
}

static void reduceSumGradient(GradBuilder &b) {
  const Shape shape = b.shapeOf(b.operand(0));
  Shape kept = shape;
  for (const int64_t axis : b.op().get<Ints>("axes"))
    kept[axis] = 1;
  b.accumulate(0, b.broadcast(b.reshape(b.resultGradient(), kept), shape));
}

OpDefs shapeOps() {
  const std::vector<AttributeSpec> range{
      required("axis", AttributeKind::Int), required("start", AttributeKind::Int),
      required("size", AttributeKind::Int), defaulted("step", int64_t{1})};
  return {
      {.name = "reshape",
       .summary = "The same elements in another shape.",
       .operands = {"x"},
       .attributes = {required("shape", AttributeKind::Shape)},
       .storage = Storage::View,
       .linearity = Linearity::Joint,
       .type = reshapeType,
       .gradient = reshapeGradient,
       .mixesExamples = reshapeMixes,
       .copying = Copying::InOrder},
      {.name = "align_segments",
       .summary = "Ragged rows as those of another ragged input, whose size is `count`. Fails "
                  "unless each example has as many of both.",
       .operands = {"x", "lengths", "other_lengths"},
       .attributes = {required("count", AttributeKind::String)},
       .storage = Storage::View,
       .type = alignType,
       .gradient = alignGradient,
       .copying = Copying::InOrder,
       .checksData = true,
       .readsOnHost = [](size_t operand) { return operand >= 1; }},
      {.name = "limit_batch",
       .summary = "x. Fails if the global batch has more than `most` examples.",
       .operands = {"x"},
       .attributes = {required("most", AttributeKind::Int)},
       .storage = Storage::View,
       .type = [](const OpView &op) { return Types{op.dense(0)}; },
       .gradient = [](GradBuilder &b) { b.accumulate(0, b.resultGradient()); },
       .copying = Copying::InOrder},
      {.name = "broadcast",
       .summary = "Repeats x to fill `shape`.",
       .operands = {"x"},
       .attributes = {required("shape", AttributeKind::Shape)},
       .linearity = Linearity::Joint,
       .type = broadcastToType,
       .gradient = [](GradBuilder &b) { b.accumulate(0, b.resultGradient()); },
       .copying = Copying::Rearranged},
      {.name = "transpose",
       .summary = "Axis i of the result is axis order[i] of x.",
       .operands = {"x"},
       .attributes = {required("order", AttributeKind::Ints)},
       .linearity = Linearity::Joint,
       .type = transposeType,
       .gradient = transposeGradient,
       .copying = Copying::Rearranged},
      {.name = "concat",
       .summary = "Joins its operands along an axis of fixed size.",
       .operands = {"first", "rest..."},
       .attributes = {required("axis", AttributeKind::Int)},
       .linearity = Linearity::Joint,
       .type = concatType,
       .gradient = concatGradient,
       .copying = Copying::Rearranged,
       .copiesAllOperands = true},
      {.name = "slice",
       .summary = "`size` positions of an axis of fixed size, `step` apart, from `start`.",
       .operands = {"x"},
       .attributes = range,
       .linearity = Linearity::Joint,
       .type = sliceType,
       .gradient = sliceGradient,
       .copying = Copying::Rearranged},
      {.name = "slice_grad",
       .summary = "Zeros with `size` positions on the axis, and x where a slice would take it.",
       .operands = {"x"},
       .attributes = range,
       .linearity = Linearity::Joint,
       .type = sliceGradType},
      {.name = "reduce_sum",
       .summary = "Sums over `axes`, and drops them.",
       .operands = {"x"},
       .attributes = {required("axes", AttributeKind::Ints)},
       .linearity = Linearity::Joint,
       .type = reduceSumType,
       .gradient = reduceSumGradient},
  };
}

} // namespace shardc::ir
