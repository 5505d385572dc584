// Ops that choose or join parts of tensors.
#include "ir/import/onnx/lowering.h"
#include "ir/import/onnx/torch_call.h"
#include "ir/support/text.h"

#include <llvm/ADT/STLExtras.h>

#include <numeric>

namespace shardc::ir::onnx {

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
  for (const auto [axis, start, end, step] : llvm::zip(axes, starts, ends, steps))
    result = sliceAxis(c, result, axis, start, end, step);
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
  return split(c, c.input(0), axis, splitSizes(c, fixedExtent(c, c.shape(0), axis)));
}

static Operands lowerConcat(const NodeContext &c) {
  const int64_t axis = c.axis(c.require<int64_t>("axis"), std::ssize(c.shape(0)));
  Operands parts;
  for (size_t index = 0; index < c.inputCount(); ++index)
    parts.push_back(c.input(index));
  return {concatenate(c, parts, axis)};
}

/// PyTorch reads the padding row as it is stored and we read zeros, so the two agree only on zeros.
static Ints paddingOf(const NodeContext &c) {
  const std::optional<int64_t> index = paddingIndexOf(c.node);
  const Op *read = c.makerOf(c.input(0), "read");
  if (!index || read == nullptr)
    return {};
  const Parameter &table = c.builder.module().parameter(read->get<std::string>("parameter"));
  if (*index >= table.rows() || table.initial.empty())
    return {};
  if (llvm::all_of(table.initial.as<float>().slice(*index * table.width(), table.width()),
                   [](float weight) { return weight == 0; }))
    return {*index};
  warn(c.model.file, fmt::format("the padding row of '{}' is not zeros, so it will be trained like "
                                 "any other; zero it before the export",
                                 table.name));
  return {};
}

static Operands lowerGather(const NodeContext &c) {
  const int64_t axis = c.axis(c.get<int64_t>("axis", 0), std::ssize(c.shape(0)));
  const Ints padding = paddingOf(c);
  const Operand rows = gather(c, c.input(0), c.input(1), axis);
  if (std::vector<Op> &ops = c.builder.program().ops; !padding.empty() && ops.back().is("lookup"))
    ops.back().attributes["padding"] = padding;
  return {rows};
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
