// Ops that choose or join parts of tensors.
#include "ir/import/paddle/lowering.h"

#include <llvm/ADT/STLExtras.h>

#include <numeric>

namespace shardc::ir::paddle {

static Operands lowerConcat(const NodeContext &c) {
  const int64_t rank = std::ssize(c.shapeOf(c.all("X").front()));
  const int64_t axis = c.axis(c.integer("axis", 0, {"AxisTensor"}), rank);
  return {concatenate(c, axis == 0 ? c.all("X") : c.aligned(c.all("X")), axis)};
}

static Operands lowerStack(const NodeContext &c) {
  Operands parts = c.aligned(c.all("X"));
  const Shape each = c.shapeOf(parts.front());
  const int64_t axis = c.axis(c.integer("axis", 0), std::ssize(each) + 1);
  Shape shape = each;
  shape.insert(shape.begin() + axis, Dim(1));
  for (Operand &part : parts) {
    if (c.shapeOf(part) != each)
      throw c.error("cannot stack {} with {}", toString(each), toString(c.shapeOf(part)));
    part = c.reshape(part, shape);
  }
  return {concatenate(c, parts, axis)};
}

static Operands lowerSplit(const NodeContext &c) {
  const int64_t axis = c.axis(c.integer("axis", 0, {"AxisTensor"}), c.rank());
  const int64_t extent = fixedExtent(c, c.shape(), axis), parts = c.integer("num", 0);
  Ints sizes = c.ints("sections", {"SectionsTensorList"});
  if (parts > extent ||
      llvm::any_of(sizes, [&](int64_t size) { return size < -1 || size > extent; }))
    throw c.error("has parts that do not fit into {}", extent);
  if (parts > 0)
    sizes.assign(parts, extent / parts);
  else if (const auto open = llvm::find(sizes, -1); open != sizes.end())
    *open = extent - std::accumulate(sizes.begin(), sizes.end(), int64_t{1});
  return split(c, c.input(), axis, sizes);
}

static Operands lowerUnstack(const NodeContext &c) {
  Shape shape = c.shape();
  const int64_t axis = c.axis(c.integer("axis", 0), c.rank());
  const size_t count = namesIn(c.node.outputs).size();
  shape.erase(shape.begin() + axis);
  Operands parts = split(c, c.input(), axis, Ints(count, 1));
  for (Operand &part : parts)
    part = c.reshape(part, shape);
  return parts;
}

/// Models often write the whole batch as x[0:n], where n is the batch size that they train with.
static bool endsAtFixedBatch(const Dim &dim, int64_t start, Size end, int64_t step) {
  return dim == Dim::batch() && start == 0 && step == 1 && end.isFixed() && end.fixed > 0 &&
         end.fixed < std::numeric_limits<int32_t>::max();
}

static Operands lowerSlice(const NodeContext &c) {
  const Ints axes = c.axes(c.ints("axes"), c.rank("Input"));
  const Ints starts = c.ints("starts", {"StartsTensor", "StartsTensorList"});
  const std::vector<Size> ends = c.sizes("ends", {"EndsTensor", "EndsTensorList"});
  const Ints steps = c.node.type == "slice"
                         ? Ints(axes.size(), 1)
                         : c.ints("strides", {"StridesTensor", "StridesTensorList"});
  if (!llvm::all_equal({starts.size(), ends.size(), axes.size(), steps.size()}))
    throw c.error("needs as many starts, ends, axes and strides as each other");
  const Ints dropped = c.axes(c.ints("decrease_axis"), c.rank("Input"));

  Operand result = c.input("Input");
  for (auto [axis, start, given, step] : llvm::zip(axes, starts, ends, steps)) {
    // x[-1] arrives as the range from -1 to 0, and a backward range may end at -1 to reach 0.
    Size end = given;
    if (start == -1 && end == Size{} && llvm::is_contained(dropped, axis))
      end.fixed = std::numeric_limits<int32_t>::max();
    if (step < 0 && end == Size{.fixed = -1})
      end.fixed = std::numeric_limits<int32_t>::min();
    if (endsAtFixedBatch(c.shapeOf(result)[axis], start, end, step) &&
        !llvm::is_contained(dropped, axis))
      result = c.add("limit_batch", {c.valueOf(result)}, {{"most", end.fixed}});
    else
      result = sliceAxis(c, result, axis, start, end, step);
  }
  const Shape sliced = c.shapeOf(result);
  Shape kept;
  for (int64_t axis = 0; axis < std::ssize(sliced); ++axis)
    if (!llvm::is_contained(dropped, axis))
      kept.push_back(sliced[axis]);
  return {c.reshape(result, kept)};
}

/// Gives all elements, beside which lowerWithSelections keeps the mask.
static Operands lowerMaskedSelect(const NodeContext &c) {
  const std::optional<Shape> shape = broadcastShapes(c.shape(), c.shape("Mask"));
  if (!shape)
    throw c.error("cannot broadcast {} with {}", toString(c.shape()), toString(c.shape("Mask")));
  return {c.term().broadcast(*shape)};
}

Lowerings indexingLowerings() {
  const std::vector<std::string_view> sliceInputs{
      "Input",          "StartsTensor",  "StartsTensorList", "EndsTensor",
      "EndsTensorList", "StridesTensor", "StridesTensorList"};
  return {
      {.type = "concat", .lower = lowerConcat, .inputs = {"X", "AxisTensor"}},
      {.type = "stack", .lower = lowerStack, .outputs = {"Y"}},
      {.type = "split", .lower = lowerSplit, .inputs = {"X", "AxisTensor", "SectionsTensorList"}},
      {.type = "unbind", .lower = lowerUnstack},
      {.type = "unstack", .lower = lowerUnstack, .outputs = {"Y"}},
      {.type = "masked_select",
       .lower = lowerMaskedSelect,
       .inputs = {"X", "Mask"},
       .outputs = {"Y"}},
      {.type = "slice", .lower = lowerSlice, .inputs = sliceInputs},
      {.type = "strided_slice", .lower = lowerSlice, .inputs = sliceInputs},
  };
}

} // namespace shardc::ir::paddle
