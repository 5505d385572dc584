// Ops that keep or repeat all of a tensor's elements, in another shape.
#include "ir/import/paddle/lowering.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir::paddle {

/// Models often write the batch size that they train with into a target's first size. Gives that
/// batch size, or nothing if the target means what it says.
static std::optional<int64_t> writtenBatch(const NodeContext &c, const std::vector<Size> &sizes) {
  const Shape from = c.shape();
  if (from.empty() || from[0].symbol != kBatchSymbol || !product(from) || sizes.empty() ||
      sizes[0].fixed < 1 || !llvm::all_of(sizes, [](const Size &size) { return size.isFixed(); }))
    return std::nullopt;
  Shape rest;
  for (size_t axis = 1; axis < sizes.size(); ++axis)
    if (sizes[axis].fixed != -1)
      rest.push_back(sizes[axis].fixed == 0 && axis < from.size() ? from[axis]
                                                                  : Dim(sizes[axis].fixed));
  if (shapeProblem(rest) || staticProduct(from) % staticProduct(rest) != 0)
    return std::nullopt;
  // An example has `room` elements for the first size and the open one.
  const int64_t first = sizes[0].fixed, room = staticProduct(from) / staticProduct(rest);
  if (rest.size() + 1 == sizes.size())
    return first % room == 0 ? std::optional(first / room) : std::nullopt;
  const int64_t batch = c.options.job == nullptr ? 0 : c.options.job->train.batch;
  if (batch > 0 && first % batch == 0 && room % (first / batch) == 0)
    return batch;
  if (room % first == 0)
    return std::nullopt;
  if (batch > 0)
    throw c
        .error("reshapes {} to a first size of {}, which does not go with the job's batch of {}",
               toString(from), first, batch)
        .fix("if that is the program's batch size, write -1 there or set `batch` under [train] to "
             "it; if it groups examples, give each group one row");
  if (from.size() > 2 && from[1].factor > 1 && first % from[1].factor == 0)
    throw c
        .error("reshapes {} to a first size of {}, which may be the batch size or {} times that",
               toString(from), first, from[1].factor)
        .fix("write -1 there, or set `batch` under [train] to the size that the program was built "
             "for");
  return first;
}

static Operands lowerReshape(const NodeContext &c) {
  std::vector<Size> sizes = c.sizes("shape", {"ShapeTensor", "Shape"});
  if (const std::optional<int64_t> batch = writtenBatch(c, sizes))
    sizes[0] = {.perExample = sizes[0].fixed / *batch};
  return {c.reshape(c.input(), resolveTarget(c, c.shape(), sizes, /*zeroCopies=*/true))};
}

static Operands lowerFlattenToMatrix(const NodeContext &c) {
  const int64_t rank = c.rank(), given = c.integer("axis", 1);
  const int64_t axis = given == rank ? rank : c.axis(given, rank);
  return {c.reshape(c.input(), mergeAxes(c, mergeAxes(c, c.shape(), axis, rank), 0, axis))};
}

static Operands lowerFlattenRange(const NodeContext &c) {
  if (c.rank() == 0)
    return {c.reshape(c.input(), {1})};
  const int64_t first = c.axis(c.integer("start_axis", 1), c.rank());
  const int64_t last = c.axis(c.integer("stop_axis", 1), c.rank());
  if (first > last)
    throw c.error("starts at axis {}, after its last, {}", first, last);
  return {c.reshape(c.input(), mergeAxes(c, c.shape(), first, last + 1))};
}

/// A listed axis whose size is not 1 stays.
static Operands lowerSqueeze(const NodeContext &c) {
  const Shape shape = c.shape();
  Ints axes = c.ints("axes");
  for (int64_t &axis : axes)
    axis = c.axis(axis, std::max<int64_t>(c.rank(), 1));
  Shape kept;
  for (int64_t axis = 0; axis < c.rank(); ++axis)
    if (shape[axis] != Dim(1) || (!axes.empty() && !llvm::is_contained(axes, axis)))
      kept.push_back(shape[axis]);
  return {c.reshape(c.input(), kept)};
}

/// Each axis counts in the shape that those before it have made.
static Operands lowerUnsqueeze(const NodeContext &c) {
  Shape shape = c.shape();
  for (const int64_t axis : c.ints("axes", {"AxesTensorList", "AxesTensor"}))
    shape.insert(shape.begin() + c.axis(axis, std::ssize(shape) + 1), Dim(1));
  return {c.reshape(c.input(), shape)};
}

static Operands lowerTranspose(const NodeContext &c) {
  const Ints order = c.axes(c.ints("axis"), c.rank());
  if (std::ssize(order) == c.rank() && std::ranges::is_sorted(order))
    return {c.input()};
  return {c.add("transpose", {c.value()}, {{"order", order}})};
}

/// Repeats each axis, where the shorter of the two lists is padded with ones in front.
static ValueId tile(const NodeContext &c, const std::vector<Size> &times) {
  Shape shape = c.shape();
  if (times.size() > shape.size())
    shape.insert(shape.begin(), times.size() - shape.size(), Dim(1));
  Shape spread, repeated, tiled;
  for (const auto [axis, dim] : llvm::enumerate(shape)) {
    const size_t fromEnd = shape.size() - axis;
    const Dim count = fromEnd <= times.size() ? c.dim(times[times.size() - fromEnd]) : Dim(1);
    if (const auto problem = shapeProblem({count, dim}))
      throw c.error("cannot repeat an axis {} times: {}", toString(count), *problem);
    tiled.push_back(mergeAxes(c, {count, dim}, 0, 2).front());
    if (count != Dim(1) && dim != Dim(1)) {
      spread.emplace_back(1);
      repeated.push_back(count);
    }
    spread.push_back(dim);
    repeated.push_back(dim == Dim(1) ? count : dim);
  }
  return c.builder.reshape(c.builder.broadcast(c.builder.reshape(c.value(), spread), repeated),
                           tiled);
}

static Operands lowerTile(const NodeContext &c) {
  return {tile(c, c.sizes("repeat_times", {"RepeatTimes", "repeat_times_tensor"}))};
}

/// 1.x's expand counts repeats, as tile does.
static Operands lowerOldExpand(const NodeContext &c) {
  return {tile(c, c.sizes("expand_times", {"ExpandTimes", "expand_times_tensor"}))};
}

/// -1 keeps a size.
static ValueId expand(const NodeContext &c, const std::vector<Size> &sizes) {
  const Shape shape = c.shape();
  Shape target;
  for (const auto [axis, size] : llvm::enumerate(sizes)) {
    const size_t fromEnd = sizes.size() - axis;
    const bool keeps = size == Size{.fixed = -1} && fromEnd <= shape.size();
    target.push_back(keeps ? shape[shape.size() - fromEnd] : c.dim(size));
  }
  return c.builder.broadcast(c.value(), target);
}

static Operands lowerExpand(const NodeContext &c) {
  return {expand(c, c.sizes("shape", {"Shape", "expand_shapes_tensor"}))};
}

static Operands lowerExpandAs(const NodeContext &c) {
  for (const char *slot : {"Y", "target_tensor"})
    if (c.has(slot))
      return {c.builder.broadcast(c.value(), c.shape(slot))};
  return {expand(c, c.sizes("target_shape"))};
}

Lowerings reshapeLowerings() {
  const std::vector<std::string_view> reshapeInputs{"X", "Shape", "ShapeTensor"};
  const std::vector<std::string_view> axesInputs{"X", "AxesTensor", "AxesTensorList"};
  return {
      {.type = "reshape", .lower = lowerReshape, .inputs = reshapeInputs},
      {.type = "reshape2", .lower = lowerReshape, .inputs = reshapeInputs},
      {.type = "flatten", .lower = lowerFlattenToMatrix},
      {.type = "flatten2", .lower = lowerFlattenToMatrix},
      {.type = "flatten_contiguous_range", .lower = lowerFlattenRange},
      {.type = "squeeze", .lower = lowerSqueeze},
      {.type = "squeeze2", .lower = lowerSqueeze},
      {.type = "unsqueeze", .lower = lowerUnsqueeze, .inputs = axesInputs},
      {.type = "unsqueeze2", .lower = lowerUnsqueeze, .inputs = axesInputs},
      {.type = "transpose", .lower = lowerTranspose},
      {.type = "transpose2", .lower = lowerTranspose},
      {.type = "tile", .lower = lowerTile, .inputs = {"X", "RepeatTimes", "repeat_times_tensor"}},
      {.type = "expand",
       .lower = lowerOldExpand,
       .inputs = {"X", "ExpandTimes", "expand_times_tensor"}},
      {.type = "expand_v2", .lower = lowerExpand, .inputs = {"X", "Shape", "expand_shapes_tensor"}},
      {.type = "expand_as", .lower = lowerExpandAs, .inputs = {"X", "target_tensor"}},
      {.type = "expand_as_v2", .lower = lowerExpandAs, .inputs = {"X", "Y", "target_tensor"}},
  };
}

} // namespace shardc::ir::paddle
