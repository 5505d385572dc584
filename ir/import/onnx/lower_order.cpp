// Ops whose result depends on the order of an axis' elements.
#include "ir/import/onnx/lowering.h"

#include <cmath>

namespace shardc::ir::onnx {

/// Positions are compared as floats, which hold whole numbers exactly up to this.
static constexpr int64_t kMostPositions = int64_t{1} << 24;

/// The first or last position in each row where `marks` is 1, with the last axis kept.
static Term markedPosition(const Term &marks, bool isLast) {
  if (marks.dim(-1).factor > kMostPositions)
    throw marks.node().error("searches an axis of more than {} positions", kMostPositions);
  const double sign = isLast ? 1 : -1;
  const Term keys = Term::positions(marks.node(), marks.dim(-1)).floats() * sign;
  // A row of NaN has no mark, and gets its first position.
  const Term none = keys.like(isLast ? 0 : -kMostPositions);
  const Term position = (select(marks, keys, none).max(-1) * sign).integers();
  return position * isLess(position, position.like(kMostPositions));
}

/// The input with the chosen axis last, turned so that the wanted elements are the largest.
static Term searchedRows(const NodeContext &c, int64_t axis, bool wantsLargest) {
  Term rows = c.term(0).detached().moved(axis, -1);
  if (wantsLargest)
    return rows;
  return rows.isFloat() ? -rows : -1 - rows;
}

static Operands lowerArgExtreme(const NodeContext &c) {
  const auto axis = c.get<int64_t>("axis", 0);
  const Term rows = searchedRows(c, axis, c.node.type == "ArgMax");
  const Term position =
      markedPosition(isEqual(rows, rows.max(-1)), c.get<int64_t>("select_last_index", 0) != 0);
  return {c.get<int64_t>("keepdims", 1) == 0 ? position.squeezed(-1) : position.moved(-1, axis)};
}

static Operands lowerTopK(const NodeContext &c) {
  // Each element takes a search of its own.
  constexpr double kMostElements = 256;
  const auto axis = c.get<int64_t>("axis", -1);
  const Term rows = searchedRows(c, axis, c.get<int64_t>("largest", 1) != 0);
  const double count = c.has(1) ? c.constant(1) : static_cast<double>(c.require<int64_t>("k"));
  const double most = std::min(kMostElements, static_cast<double>(rows.extent(-1)));
  if (std::isnan(count) || count < 1 || count > most)
    throw c.error("takes the top {}, but can take only from 1 to {} here", count, most);

  const Term lowest = rows.isFloat() ? rows.like(-kInfinity) : Term::integer(c, INT64_MIN);
  const Term all = Term::positions(c, rows.dim(-1));
  Term isLeft = Term::integer(c, 1);
  Terms positions;
  while (std::ssize(positions) < static_cast<int64_t>(count)) {
    const Term isBest = isEqual(rows, select(isLeft, rows, lowest).max(-1)).integers();
    positions.push_back(markedPosition(smaller(isBest, isLeft), /*isLast=*/false));
    isLeft = smaller(isLeft, isZero(isEqual(all, positions.back())));
  }
  const Term chosen = joined(positions, -1);
  return {c.term(0).moved(axis, -1).picked(chosen).moved(-1, axis), chosen.moved(-1, axis)};
}

// Each round adds the sums so far to those a doubled distance further on.
static Operands lowerCumSum(const NodeContext &c) {
  Term sums = c.term(0);
  const Ints axes = c.require(c.intsFrom(1, "axis"), "axis");
  if (axes.size() != 1)
    throw c.error("needs one axis, but has {}", axes.size());
  const int64_t forward = c.get<int64_t>("reverse", 0) == 0 ? 1 : -1;
  const bool isExclusive = c.get<int64_t>("exclusive", 0) != 0;
  // The TorchScript exporter numbers a diagonal's elements by adding up ones, even along the batch.
  if (const std::optional<Term> each = sums.source("broadcast"); each && each->rank() == 0 &&
                                                                 sums.rank() == 1 && forward == 1 &&
                                                                 !sums.dim(axes[0]).isStatic()) {
    const Term counts = Term::positions(c, sums.dim(0)) + (isExclusive ? 0 : 1);
    return {(each->isFloat() ? counts.floats() : counts) * *each};
  }
  const int64_t extent = sums.extent(axes[0]);
  const auto shifted = [&](int64_t distance) {
    if (distance == extent)
      return sums.like(0).broadcast(sums.shape());
    return sums.padded(axes[0], distance * forward, -distance * forward, sums.like(0));
  };
  if (isExclusive)
    sums = shifted(1);
  for (int64_t distance = 1; distance < extent; distance *= 2)
    sums = sums + shifted(distance);
  return {sums};
}

Lowerings orderLowerings() {
  const std::vector<std::string_view> search{"axis", "keepdims", "select_last_index"};
  return {
      {.type = "ArgMax", .lower = lowerArgExtreme, .attributes = search},
      {.type = "ArgMin", .lower = lowerArgExtreme, .attributes = search},
      // The result is sorted whether or not it has to be.
      {.type = "TopK",
       .lower = lowerTopK,
       .maxInputs = 2,
       .attributes = {"axis", "k", "largest", "sorted"}},
      {.type = "CumSum",
       .lower = lowerCumSum,
       .maxInputs = 2,
       .attributes = {"exclusive", "reverse"}},
  };
}

} // namespace shardc::ir::onnx
