// Ops that slice, split and join tensors, and the sequences that hold their parts.
#include "ir/core/axes.h"
#include "ir/import/onnx/lowering.h"
#include "ir/support/text.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <limits>

namespace shardc::ir::onnx {

/// An axis of k times the batch as k blocks, each a whole batch, as joining batches makes it.
static Term inBlocks(const Term &x, int64_t axis) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + axis, shape[axis].factor);
  shape[axis + 1].factor = 1;
  return x.reshaped(shape);
}

static Term outOfBlocks(const Term &x, int64_t axis) {
  return x.reshaped(mergeAxes(x.node(), x.shape(), axis, axis + 2));
}

/// A bound on an axis of several batches as a number of whole ones, if it is that.
static std::optional<int64_t> blocksBefore(Size bound) {
  if (bound.isFixed() && bound.fixed >= std::numeric_limits<int32_t>::max())
    return bound.fixed;
  return bound.fixed == 0 ? std::optional(bound.perExample) : std::nullopt;
}

static Term slicedBetween(const Term &x, int64_t axis, Size start, Size end, int64_t step) {
  const NodeBuilder &c = x.node();
  const std::optional<int64_t> first = blocksBefore(start), last = blocksBefore(end);
  const Dim dim = x.dim(axis);
  if (dim.symbol == kBatchSymbol && step == 1 && first && last &&
      (*first != 0 || *last < dim.factor))
    return outOfBlocks({c, sliceAxis(c, inBlocks(x, axis), axis, *first, {.fixed = *last}, 1)},
                       axis);
  if (!start.isFixed())
    throw c.error("cannot have its 'starts' depend on the batch size");
  return {c, sliceAxis(c, x, axis, start.fixed, end, step)};
}

static Operands lowerSlice(const NodeContext &c) {
  const std::vector<Size> starts = c.require(c.sizesFrom(1, "starts"), "starts");
  const std::vector<Size> ends = c.require(c.sizesFrom(2, "ends"), "ends");
  Term result = c.term(0);
  const Ints firstAxes = axesFrom(0, std::ssize(starts));
  const Ints axes = c.axes(c.intsFrom(3, "axes").value_or(firstAxes), result.rank());
  const Ints steps = c.intsFrom(4, "steps").value_or(Ints(starts.size(), 1));
  if (!llvm::all_equal({starts.size(), ends.size(), axes.size(), steps.size()}))
    throw c.error("needs as many starts, ends, axes and steps as each other");

  for (const auto [axis, start, end, step] : llvm::zip(axes, starts, ends, steps))
    result = slicedBetween(result, axis, start, end, step);
  return {result};
}

/// `partSizes` gives the parts' sizes for an extent. On a batch axis, both count whole batches.
template <typename PartSizes>
static Operands partsOf(const NodeContext &c, const PartSizes &partSizes) {
  const Term x = c.term(0);
  const int64_t axis = c.axis(c.get<int64_t>("axis", 0), x.rank());
  const bool splitsBatches = x.dim(axis).symbol == kBatchSymbol && x.dim(axis).factor > 1;
  const int64_t extent = splitsBatches ? x.dim(axis).factor : x.extent(axis);
  std::optional<Ints> given;
  if (const std::optional<std::vector<Size>> sizes = c.sizesFrom(1, "split")) {
    given.emplace();
    for (const Size size : *sizes) {
      if ((splitsBatches ? size.fixed : size.perExample) != 0)
        throw c.error("has a part that does not fit axis {} of {}", axis, ir::toString(x.shape()));
      given->push_back(size.fixed + size.perExample);
    }
  }
  Operands parts = split(c, splitsBatches ? inBlocks(x, axis) : x, axis, partSizes(extent, given));
  if (splitsBatches)
    for (Operand &part : parts)
      part = Operand(outOfBlocks({c, part}, axis));
  return parts;
}

static Operands lowerSplit(const NodeContext &c) {
  return partsOf(c, [&](int64_t extent, const std::optional<Ints> &given) {
    if (given)
      return *given;
    const int64_t parts = std::ssize(c.node.outputs);
    if (c.get("num_outputs", parts) != parts)
      throw c.error("has {}, unlike its 'num_outputs'", counted(parts, "output"));
    if (c.find<int64_t>("num_outputs") == nullptr && extent % parts != 0)
      throw c.error("cannot split {} positions into {} equal parts", extent, parts);
    Ints sizes(parts, (extent + parts - 1) / parts);
    sizes.back() = extent - sizes.front() * (parts - 1);
    return sizes;
  });
}

static Term concatenated(Terms parts, int64_t axis) {
  axis = parts.front().node().axis(axis, parts.front().rank());
  const bool joinsBatches = parts.size() > 1 && llvm::all_of(parts, [&](const Term &part) {
                              return part.dim(axis).symbol == kBatchSymbol;
                            });
  if (!joinsBatches)
    return joined(parts, axis);
  for (Term &part : parts)
    part = inBlocks(part, axis);
  return outOfBlocks(joined(parts, axis), axis);
}

static Operands lowerConcat(const NodeContext &c) {
  Terms parts{c.term(0)};
  for (size_t index = 1; index < c.inputCount(); ++index)
    parts.push_back(c.term(index));
  return {concatenated(parts, c.require<int64_t>("axis"))};
}

/// The items are kept under the output's name. As a tensor it is empty, which nothing computes
/// with.
static Operands defineSequence(const NodeContext &c, Operands items) {
  c.sequences[c.node.outputs.front()] = std::move(items);
  return {KnownInts::list({})};
}

static const Operands &sequenceOf(const NodeContext &c) {
  const auto found = c.has(0) ? c.sequences.find(c.node.inputs.front()) : c.sequences.end();
  if (found == c.sequences.end())
    throw c.error("needs a sequence that SplitToSequence or SequenceConstruct made");
  return found->second;
}

static Operands lowerSplitToSequence(const NodeContext &c) {
  Operands parts = partsOf(c, [&](int64_t extent, const std::optional<Ints> &given) {
    if (c.has(1) && !c.shape(1).empty())
      return *given;
    const int64_t each = given ? given->at(0) : 1;
    if (each < 1 || extent / each > kMaxKnownElements)
      throw c.error("cannot split {} positions into parts of {}", extent, each);
    Ints sizes(extent / each, each);
    if (extent % each != 0)
      sizes.push_back(extent % each);
    return sizes;
  });
  if (!c.has(1) && c.get<int64_t>("keepdims", 1) == 0)
    for (Operand &part : parts)
      part = Operand(Term(c, part).squeezed(c.get<int64_t>("axis", 0)));
  return defineSequence(c, std::move(parts));
}

static Operands lowerSequenceConstruct(const NodeContext &c) {
  Operands items{c.input(0)};
  for (size_t index = 1; index < c.inputCount(); ++index)
    items.push_back(c.input(index));
  return defineSequence(c, std::move(items));
}

static Operands lowerSequenceAt(const NodeContext &c) {
  const Operands &items = sequenceOf(c);
  const double position = c.constant(1), count = static_cast<double>(items.size());
  if (std::isnan(position) || position < -count || position >= count)
    throw c.error("takes item {} of {}", position, count);
  return {items[static_cast<size_t>(position < 0 ? position + count : position)]};
}

static Operands lowerConcatFromSequence(const NodeContext &c) {
  const auto axis = c.require<int64_t>("axis");
  Terms parts;
  for (const Operand &item : sequenceOf(c))
    parts.push_back(c.get<int64_t>("new_axis", 0) != 0 ? Term(c, item).unsqueezed(axis)
                                                       : Term(c, item));
  if (parts.empty())
    throw c.error("has nothing to join");
  return {concatenated(parts, axis)};
}

Lowerings indexingLowerings() {
  return {
      {.type = "Concat", .lower = lowerConcat, .maxInputs = kAnyNumber, .attributes = {"axis"}},
      {.type = "Slice",
       .lower = lowerSlice,
       .maxInputs = 5,
       .attributes = {"starts", "ends", "axes"}},
      {.type = "Split",
       .lower = lowerSplit,
       .maxInputs = 2,
       .attributes = {"axis", "split", "num_outputs"}},
      {.type = "SplitToSequence",
       .lower = lowerSplitToSequence,
       .maxInputs = 2,
       .attributes = {"axis", "keepdims"}},
      {.type = "SequenceConstruct", .lower = lowerSequenceConstruct, .maxInputs = kAnyNumber},
      {.type = "SequenceAt", .lower = lowerSequenceAt, .maxInputs = 2},
      {.type = "ConcatFromSequence",
       .lower = lowerConcatFromSequence,
       .attributes = {"axis", "new_axis"}},
  };
}

} // namespace shardc::ir::onnx
