// Ops that choose or join parts of tensors.
#include "ir/import/onnx/lowering.h"
#include "ir/ops/lookup.h"
#include "ir/support/enum_names.h"

#include <llvm/ADT/STLExtras.h>

#include <numeric>

namespace shardc::ir::onnx {

namespace {

/// Positions on one axis, all within it.
struct Range {
  int64_t start = 0, count = 0, step = 1;
};

} // namespace

/// Null unless the operand is a list that is known at import, as a shape is.
static const KnownInts *knownList(const Operand &operand) {
  const auto *known = std::get_if<KnownInts>(&operand);
  return known != nullptr && known->shape.size() == 1 ? known : nullptr;
}

static int64_t fixedExtent(const NodeContext &c, int64_t axis) {
  const Shape shape = c.shape(0);
  if (!shape[axis].isStatic())
    throw c.error("works along axis {} of {}, which is the batch", axis, ir::toString(shape))
        .fix("a batch is dealt to the trainers, so index and join along other axes only");
  return shape[axis].factor;
}

static Operand take(const NodeContext &c, const Operand &operand, int64_t axis, Range range) {
  if (const KnownInts *list = knownList(operand)) {
    std::vector<Size> values(range.count);
    for (int64_t index = 0; index < range.count; ++index)
      values[index] = list->values[range.start + index * range.step];
    return KnownInts::list(std::move(values));
  }
  if (range.count == 0)
    throw c.error("takes nothing from axis {}, and shardc has no empty tensors", axis);
  const ValueId value = c.valueOf(operand);
  if (range.step == 1 && c.builder.shapeOf(value)[axis] == Dim(range.count))
    return value;
  return c.builder.add(
      "slice", {value},
      {{"axis", axis}, {"start", range.start}, {"size", range.count}, {"step", range.step}});
}

static Range clampedRange(int64_t start, int64_t end, int64_t step, int64_t extent) {
  if (extent == 0)
    return {};
  start += start < 0 ? extent : 0;
  end += end < 0 ? extent : 0;
  step = std::clamp(step, -extent, extent);
  const int64_t last = step > 0 ? extent : extent - 1;
  start = std::clamp<int64_t>(start, 0, last);
  end = std::clamp<int64_t>(end, step > 0 ? 0 : -1, last);
  const int64_t distance = step > 0 ? end - start : start - end;
  const int64_t count = distance <= 0 ? 0 : (distance - 1) / std::abs(step) + 1;
  return {.start = start, .count = count, .step = count > 1 ? step : 1};
}

/// Whether the bounds are those of x[:] on an axis that varies with the batch.
static bool takesWholeBatch(const Dim &dim, int64_t start, Size end, int64_t step) {
  const bool reachesEnd =
      end == Size::of(dim) || (end.isFixed() && end.fixed >= std::numeric_limits<int32_t>::max());
  return !dim.isStatic() && start == 0 && step == 1 && reachesEnd;
}

static Operands lowerSlice(const NodeContext &c) {
  const Shape shape = c.shape(0);
  const Ints starts = c.require(c.intsFrom(1, "starts"), "starts");
  const std::vector<Size> ends = c.require(c.sizesFrom(2, "ends"), "ends");
  Ints firstAxes(starts.size());
  std::iota(firstAxes.begin(), firstAxes.end(), 0);
  const Ints axes = c.axes(c.intsFrom(3, "axes").value_or(firstAxes), std::ssize(shape));
  const Ints steps = c.intsFrom(4, "steps").value_or(Ints(starts.size(), 1));
  if (!llvm::all_equal({starts.size(), ends.size(), axes.size(), steps.size()}))
    throw c.error("needs as many starts, ends, axes and steps as each other");

  Operand result = c.input(0);
  for (const auto [axis, start, end, step] : llvm::zip(axes, starts, ends, steps)) {
    if (step == 0)
      throw c.error("has a step of 0");
    if (takesWholeBatch(shape[axis], start, end, step))
      continue;
    const int64_t extent = fixedExtent(c, axis);
    if (!end.isFixed())
      throw c.error("cannot have its 'ends' depend on the batch size");
    result = take(c, result, axis, clampedRange(start, end.fixed, step, extent));
  }
  return {result};
}

static Ints splitSizes(const NodeContext &c, int64_t extent) {
  if (std::optional<Ints> sizes = c.intsFrom(1, "split"))
    return *sizes;
  const int64_t parts = std::ssize(c.node.outputs);
  if (parts == 0 || c.get("num_outputs", parts) != parts)
    throw c.error("has {}, unlike its 'num_outputs'", counted(parts, "output"));
  if (c.find<int64_t>("num_outputs") == nullptr && extent % parts != 0)
    throw c.error("cannot cut {} positions into {} equal parts", extent, parts);
  Ints sizes(parts, (extent + parts - 1) / parts);
  sizes.back() = extent - sizes.front() * (parts - 1);
  return sizes;
}

static Operands lowerSplit(const NodeContext &c) {
  const int64_t axis = c.axis(c.get<int64_t>("axis", 0), std::ssize(c.shape(0)));
  const int64_t extent = fixedExtent(c, axis);
  const auto mismatch = [&] { return c.error("has parts that do not add up to {}", extent); };
  Operands parts;
  int64_t start = 0;
  for (const int64_t size : splitSizes(c, extent)) {
    if (size < 0 || size > extent - start)
      throw mismatch();
    parts.push_back(take(c, c.input(0), axis, {.start = start, .count = size}));
    start += size;
  }
  if (start != extent)
    throw mismatch();
  return parts;
}

static std::optional<KnownInts> joinKnownLists(const NodeContext &c) {
  std::vector<Size> values;
  for (size_t index = 0; index < c.inputCount(); ++index) {
    const KnownInts *list = knownList(c.input(index));
    if (list == nullptr || std::ssize(values) + std::ssize(list->values) > kMaxKnownElements)
      return std::nullopt;
    llvm::append_range(values, list->values);
  }
  return KnownInts::list(std::move(values));
}

static Operands lowerConcat(const NodeContext &c) {
  const int64_t axis = c.axis(c.require<int64_t>("axis"), std::ssize(c.shape(0)));
  if (c.inputCount() == 1)
    return {c.input(0)};
  if (std::optional<KnownInts> list = joinKnownLists(c))
    return {std::move(*list)};
  fixedExtent(c, axis);
  Values parts;
  for (size_t index = 0; index < c.inputCount(); ++index)
    parts.push_back(c.value(index));
  return {c.builder.add("concat", parts, {{"axis", axis}})};
}

/// Gather's indices, counted from the start, if they are known and their axis is fixed.
static std::optional<Ints> knownPositions(const NodeContext &c, const Dim &extent) {
  const KnownInts *known = c.known(1);
  std::optional<Ints> positions =
      known != nullptr && extent.isStatic() ? known->fixedValues() : std::nullopt;
  if (positions)
    for (int64_t &position : *positions) {
      if (position < -extent.factor || position >= extent.factor)
        throw c.error("has the index {} for an axis of size {}", position, extent.factor);
      position += position < 0 ? extent.factor : 0;
    }
  return positions;
}

/// Moves the axes from `middle` up to `end` in front of those before them.
static ValueId rotateAxes(Builder &builder, ValueId value, int64_t middle, int64_t end) {
  if (middle == 0 || middle == end)
    return value;
  Ints order(builder.shapeOf(value).size());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin(), order.begin() + middle, order.begin() + end);
  return builder.add("transpose", {value}, {{"order", order}});
}

static Operands lowerGather(const NodeContext &c) {
  Shape shape = c.shape(0);
  const int64_t axis = c.axis(c.get<int64_t>("axis", 0), std::ssize(shape));
  const int64_t idsRank = std::ssize(c.shape(1));
  const std::optional<Ints> positions = knownPositions(c, shape[axis]);

  if (const KnownInts *list = knownList(c.input(0)); list != nullptr && positions) {
    KnownInts chosen{.shape = c.shape(1)};
    for (const int64_t position : *positions)
      chosen.values.push_back(list->values[position]);
    return {chosen};
  }
  if (axis > 0 && idsRank == 0 && positions) {
    const Operand slice = take(c, c.input(0), axis, {.start = positions->front(), .count = 1});
    shape.erase(shape.begin() + axis);
    return {c.builder.reshape(std::get<ValueId>(slice), shape)};
  }
  const ValueId table = rotateAxes(c.builder, c.value(0), axis, axis + 1);
  const ValueId rows =
      c.builder.add("lookup", {table, c.value(1)}, {{"ids", std::string(nameOf(IdRule::FromEnd))}});
  return {rotateAxes(c.builder, rows, idsRank, idsRank + axis)};
}

Lowerings indexingLowerings() {
  return {
      {.type = "Gather", .lower = lowerGather, .maxInputs = 2, .attributes = {"axis"}},
      {.type = "Concat", .lower = lowerConcat, .maxInputs = kAnyNumber, .attributes = {"axis"}},
      {.type = "Slice",
       .lower = lowerSlice,
       .maxInputs = 5,
       .attributes = {"starts", "ends", "axes"}},
      {.type = "Split",
       .lower = lowerSplit,
       .maxInputs = 2,
       .attributes = {"axis", "split", "num_outputs"}},
  };
}

} // namespace shardc::ir::onnx
