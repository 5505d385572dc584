// Ops that read or write the elements that indices choose.
#include "ir/import/onnx/lowering.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::ir::onnx {

/// Whether each element is the number of its own example, as in x[torch.arange(len(x)), positions].
static bool numbersExamples(const Term &x) {
  if (x.rank() == 0 || x.dim(0) != Dim::batch())
    return false;
  for (const OpName op : std::to_array<OpName>({"reshape", "broadcast"}))
    if (const std::optional<Term> from = x.source(op))
      return numbersExamples(*from) &&
             (op == std::string_view("reshape") || from->rank() == x.rank());
  return x.node().makerOf(x, "iota") != nullptr;
}

/// The first `depth` axes of `data` and `positions` are the same. For each of `positions`, gives
/// the slice there on the next axis of `data`.
static Term gatheredWithin(const Term &data, const Term &positions, int64_t depth) {
  if (depth == 0)
    return gathered(data, positions);
  const NodeBuilder &c = data.node();
  const Term rows = data.moved(depth, -1);
  Shape spread = mergeAxes(c, positions.shape(), depth, positions.rank()), wanted = rows.shape();
  spread.insert(spread.end() - 1, data.rank() - depth - 1, Dim(1));
  wanted.back() = spread.back();
  Shape result = positions.shape();
  llvm::append_range(result, llvm::ArrayRef(wanted).drop_front(depth).drop_back());
  return rows.picked(positions.reshaped(spread).broadcast(wanted))
      .moved(-1, depth)
      .reshaped(result);
}

/// The TorchScript exporter writes x[torch.arange(len(x)), positions] as a lookup among the rows of
/// all examples, at positions + arange * length. Undone, it leaves each example to itself.
static std::optional<Term> gatheredFromOwnRows(const Term &rows, const Term &indices) {
  const Dim count = rows.dim(0);
  if (count.symbol != kBatchSymbol || indices.rank() == 0 || indices.dim(0) != Dim::batch())
    return std::nullopt;
  for (const size_t index : {0, 1}) {
    const std::optional<Term> starts = indices.source("add", index);
    const std::optional<Term> examples = starts ? starts->source("mul") : std::nullopt;
    if (!examples || !numbersExamples(*examples) || starts->rank() != indices.rank())
      continue;
    const Op *length = rows.node().makerOf(*starts->source("mul", 1), "constant");
    if (length == nullptr ||
        length->get<Literal>("value").data.as<int64_t>() != llvm::ArrayRef(count.factor))
      continue;
    Shape apart = rows.shape();
    apart.front() = count.factor;
    apart.insert(apart.begin(), Dim::batch());
    const Term positions = indices.source("add", 1 - index)->broadcast(indices.shape());
    return gatheredWithin(rows.reshaped(apart), positions, 1);
  }
  return std::nullopt;
}

static Operands lowerGather(const NodeContext &c) {
  const int64_t axis = c.axis(c.get<int64_t>("axis", 0), c.term(0).rank());
  if (axis == 0) {
    if (const std::optional<Term> own = gatheredFromOwnRows(c.term(0), c.term(1)))
      return {*own};
    if (const std::optional<Term> rows = c.paddingRows.lookUp(c))
      return {*rows};
  }
  return {gather(c, c.input(0), c.input(1), axis)};
}

static Operands lowerGatherElements(const NodeContext &c) {
  Term data = c.term(0);
  const Term positions = c.term(1);
  const int64_t axis = c.axis(c.get<int64_t>("axis", 0), data.rank());
  for (int64_t other = 0; other < data.rank(); ++other)
    if (other != axis && data.dim(other) != positions.dim(other))
      data = data.sliced(other, 0, positions.extent(other));
  const Term rows = data.moved(axis, -1);
  return {rows.picked(positions.moved(axis, -1)).moved(-1, axis)};
}

/// The indices for each axis, which lie along the last axis of `indices`.
static Terms coordinatesOf(const Term &indices) {
  const int64_t count = indices.extent(-1);
  if (count > static_cast<int64_t>(kMaxRank))
    throw indices.node().error("has indices for {} axes", count);
  Terms coordinates;
  for (int64_t index = 0; index < count; ++index) {
    const std::optional<Term> part = indices.source("concat", index);
    const bool isWhole =
        part && indices.source("concat", count - 1) && part->dim(-1) == Dim(1) &&
        !indices.source("concat", count) && count > 1 &&
        indices.node().makerOf(indices, "concat")->get<int64_t>("axis") == indices.rank() - 1;
    coordinates.push_back(isWhole ? part->squeezed(-1) : indices.at(-1, index));
  }
  return coordinates;
}

namespace {

/// A tensor in which several axes have become one, and the positions on that axis.
struct Flattened {
  Term data, positions;
};

} // namespace

static Flattened flattened(const Term &data, llvm::ArrayRef<Term> coordinates, int64_t first) {
  const NodeBuilder &c = data.node();
  const int64_t end = first + std::ssize(coordinates);
  if (end > data.rank())
    throw c.error("has indices for more axes than {} has", ir::toString(data.shape()));
  if (coordinates.size() == 1)
    return {.data = data, .positions = coordinates.front()};
  Term positions = Term::integer(c, 0);
  for (int64_t axis = first; axis < end; ++axis) {
    // A lookup among the positions checks each index, and counts a negative one from the end.
    const Term own = gathered(Term::positions(c, data.dim(axis)), coordinates[axis - first]);
    positions = axis == first ? own : positions * Term::integer(c, data.extent(axis)) + own;
  }
  return {.data = data.reshaped(mergeAxes(c, data.shape(), first, end)), .positions = positions};
}

static Operands lowerGatherND(const NodeContext &c) {
  const Term data = c.term(0), indices = c.term(1);
  Terms coordinates = coordinatesOf(indices);
  int64_t depth = c.axis(c.get<int64_t>("batch_dims", 0), std::min(data.rank(), indices.rank()));
  if (depth == 0 && coordinates.size() > 1 && data.dim(0) == Dim::batch() &&
      numbersExamples(coordinates.front())) {
    coordinates.erase(coordinates.begin());
    depth = 1;
  }
  const Flattened flat = flattened(data, coordinates, depth);
  return {gatheredWithin(flat.data, flat.positions, depth)};
}

static bool addsUpdates(const NodeContext &c) {
  return c.choice("reduction", {"none", "add"}) == "add";
}

/// Floats would round large integers, so each position looks for its own updates. The last one
/// wins.
static Term scatteredIntegers(const NodeContext &c, const Term &rows, const Term &positions,
                              const Term &updates) {
  const Term all = Term::positions(c, rows.extent(-1));
  const Term hits = isEqual(gathered(all, positions).unsqueezed(-2), all.unsqueezed(-1));
  if (addsUpdates(c))
    return rows + (updates.unsqueezed(-2) * hits).folded("add", -1).squeezed(-1);
  const Term numbers = Term::positions(c, updates.extent(-1)) + 1;
  const Term last = (hits * numbers).folded("max", -1).squeezed(-1);
  return select(isZero(last), rows, updates.picked(last + -1));
}

/// Scatters along the last axis. Where several floats replace one element, it gets their mean.
static Term scattered(const NodeContext &c, const Term &rows, const Term &positions,
                      const Term &updates) {
  if (!updates.isFloat() && !updates.isBoolean())
    return scatteredIntegers(c, rows, positions, updates);
  const auto sumsOf = [&](const Term &terms) {
    const Term sums(c, c.builder.add("pick_grad", {terms.floats().value(), positions.value()},
                                     {{"shape", rows.shape()}}));
    return rows.isFloat() ? sums : sums.integers();
  };
  const Term sums = sumsOf(updates);
  if (addsUpdates(c))
    return rows + sums;
  const Term counts = sumsOf(updates.like(1).broadcast(updates.shape())), isMissed = isZero(counts);
  return select(isMissed, rows, sums / (counts + isMissed));
}

static Operands lowerScatterElements(const NodeContext &c) {
  const auto axis = c.get<int64_t>("axis", 0);
  const Term rows = c.term(0).moved(axis, -1), positions = c.term(1).moved(axis, -1);
  return {scattered(c, rows, positions, c.term(2).moved(axis, -1)).moved(-1, axis)};
}

static Operands lowerScatterND(const NodeContext &c) {
  const Term data = c.term(0), given = c.term(2);
  Terms coordinates = coordinatesOf(c.term(1));
  const Term &examples = coordinates.front();
  // Both exporters write x[:, 1:] = y with the numbers of all examples as its first indices.
  const bool isByExample =
      data.rank() > 0 && data.dim(0) == Dim::batch() && numbersExamples(examples);
  if (isByExample && coordinates.size() == 1 && product(examples.shape()) == Dim::batch())
    return {addsUpdates(c) ? data + given.reshaped(data.shape()) : given.reshaped(data.shape())};
  const int64_t depth = isByExample && coordinates.size() > 1 ? 1 : 0;
  const Flattened flat = flattened(data, llvm::ArrayRef(coordinates).drop_front(depth), depth);
  const int64_t listAxes = flat.positions.rank();
  if (listAxes > given.rank())
    throw c.error("has fewer updates than indices");
  const Term updates =
      given.reshaped(mergeAxes(c, given.shape(), depth, listAxes)).moved(depth, -1);
  Shape spread = mergeAxes(c, flat.positions.shape(), depth, listAxes);
  spread.insert(spread.end() - 1, updates.rank() - depth - 1, Dim(1));
  const Term positions = flat.positions.reshaped(spread).broadcast(updates.shape());
  const Term rows = scattered(c, flat.data.moved(depth, -1), positions, updates);
  return {rows.moved(-1, depth).reshaped(data.shape())};
}

/// NonZero's result for a constant mask. Empty for any other, and if the mask selects nothing.
static std::optional<Literal> constantPositionsIn(const Term &mask) {
  const Op *constant = mask.node().makerOf(mask.value(), "constant");
  if (constant == nullptr)
    return std::nullopt;
  const llvm::ArrayRef<int64_t> flags = constant->get<Literal>("value").data.as<int64_t>();
  Ints positions;
  int64_t stride = std::ssize(flags);
  for (const Dim &dim : mask.shape()) {
    stride /= dim.factor;
    for (int64_t at = 0; at < std::ssize(flags); ++at)
      if (flags[at] != 0)
        positions.push_back(at / stride % dim.factor);
  }
  if (positions.empty())
    return std::nullopt;
  const Type type = Type::i64({mask.rank(), std::ssize(positions) / mask.rank()});
  return Literal{.type = type, .data = Bytes::own(std::move(positions))};
}

static Operands lowerNonZero(const NodeContext &c) {
  const Term x = c.term(0);
  if (x.rank() == 0)
    throw c.error("needs a tensor with at least one axis");
  if (const std::optional<Literal> positions = x.isFloat() ? std::nullopt : constantPositionsIn(x))
    return {constantOperand(c.builder, *positions)};
  const bool isFlags = c.types.typeOf(c.node.inputs.front()) == ElementType::Bool;
  Term mask(c, (isFlags ? x : converted(x, ElementType::Bool)).value());
  if (const std::optional<Dim> elements = product(x.shape()))
    mask = mask.reshaped({*elements});
  Shape shape = mask.shape();
  shape.emplace_back(x.rank());
  const ValueId standIn = Term::integer(c, 0).broadcast(shape).value();
  c.selections.mark(
      standIn,
      {.form = Selection::Form::PositionsByAxis, .mask = mask.value(), .maskShape = x.shape()});
  return {standIn};
}

Lowerings gatherLowerings() {
  return {
      {.type = "Gather", .lower = lowerGather, .maxInputs = 2, .attributes = {"axis"}},
      {.type = "GatherElements",
       .lower = lowerGatherElements,
       .maxInputs = 2,
       .attributes = {"axis"}},
      {.type = "GatherND", .lower = lowerGatherND, .maxInputs = 2, .attributes = {"batch_dims"}},
      {.type = "NonZero", .lower = lowerNonZero},
      {.type = "ScatterElements",
       .lower = lowerScatterElements,
       .maxInputs = 3,
       .attributes = {"axis", "reduction"}},
      {.type = "ScatterND", .lower = lowerScatterND, .maxInputs = 3, .attributes = {"reduction"}},
  };
}

} // namespace shardc::ir::onnx
