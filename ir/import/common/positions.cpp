#include "ir/import/common/positions.h"

#include <bit>
#include <cmath>

namespace shardc::ir {

static Dim rangeLength(const Term &start, const Term &end, const Term &step) {
  const NodeBuilder &c = start.node();
  const auto constant = [&](const Term &term) {
    if (const std::optional<double> number = term.number())
      return *number;
    throw c.error("needs its start, end and step to be constants")
        .fix("rewrite the model so that no shape, axis or bound depends on the data");
  };
  if (constant(step) == 0)
    throw c.error("has a step of 0");
  const Term span = end - start;
  if (span.known() != nullptr && step.known() != nullptr && span.known()->values.size() == 1 &&
      !span.number())
    return c.dim((span / step).known()->values.front());
  // Integers are subtracted first, since a double would round large ones.
  const double length =
      !span.isFloat() && span.number() ? *span.number() : constant(end) - constant(start);
  const double count = std::ceil(length / constant(step));
  if (!(count <= static_cast<double>(kMaxElements)))
    throw c.error("has more than {} elements", kMaxElements);
  return static_cast<int64_t>(std::max(count, 0.0));
}

Term arange(const Term &start, const Term &end, const Term &step) {
  Term range = Term::positions(start.node(), rangeLength(start, end, step));
  if (start.isFloat())
    range = range.floats();
  if (step.number() != 1)
    range = range * step;
  return start.number() == 0 ? range : range + start;
}

Term diagonalsOf(const Term &x) {
  const Term rows = Term::positions(x.node(), x.dim(-2)).unsqueezed(1);
  return Term::positions(x.node(), x.dim(-1)) - rows;
}

Term triangleOf(const Term &x, const Term &edge, bool isUpper) {
  const Term diagonals = diagonalsOf(x);
  return select(isZero(isUpper ? isLess(diagonals, edge) : isLess(edge, diagonals)), x, x.like(0));
}

/// Positions are compared as floats, which hold whole numbers exactly up to this.
static constexpr int64_t kMostPositions = int64_t{1} << 24;

Term markedPosition(const Term &marks, bool isLast) {
  if (marks.dim(-1).factor > kMostPositions)
    throw marks.node().error("searches an axis of more than {} positions", kMostPositions);
  const double sign = isLast ? 1 : -1;
  const Term keys = Term::positions(marks.node(), marks.dim(-1)).floats() * sign;
  // A row of NaN has no mark, and gets its first position.
  const Term none = keys.like(isLast ? 0 : -kMostPositions);
  const Term position = (select(marks, keys, none).max(-1) * sign).integers();
  return position * isLess(position, position.like(kMostPositions));
}

Term positionsOfLargest(const Term &rows, double count) {
  const NodeBuilder &c = rows.node();
  // Each element takes a search of its own.
  constexpr double kMostElements = 256;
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
  return joined(positions, -1);
}

// Each round adds the sums so far to those a doubled distance further on.
Term runningSums(Term sums, int64_t axis, int64_t direction, bool isExclusive) {
  const int64_t extent = sums.extent(axis);
  const auto shifted = [&](int64_t distance) {
    if (distance == extent)
      return sums.like(0).broadcast(sums.shape());
    return sums.padded(axis, distance * direction, -distance * direction, sums.like(0));
  };
  if (isExclusive)
    sums = shifted(1);
  for (int64_t distance = 1; distance < extent; distance *= 2)
    sums = sums + shifted(distance);
  return sums;
}

// A binary search, for all bounds at once.
Term firstAbove(const Term &rows, const Term &bounds) {
  if (rows.extent(-1) > kMostPositions)
    throw rows.node().error("searches an axis of more than {} positions", kMostPositions);
  const Term last = rows.like(static_cast<double>(rows.extent(-1) - 1));
  Term passed = rows.like(0).broadcast(bounds.shape());
  for (auto stride = std::bit_floor(static_cast<uint64_t>(rows.extent(-1))); stride > 0;
       stride /= 2) {
    const auto distance = static_cast<double>(stride);
    const Term probed = rows.picked(smaller(passed + (distance - 1), last).integers());
    passed = passed + isZero(isLess(bounds, probed)) * distance;
  }
  return smaller(passed, last).integers();
}

} // namespace shardc::ir
