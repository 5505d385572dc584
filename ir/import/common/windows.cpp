#include "ir/import/common/windows.h"

#include <llvm/ADT/STLExtras.h>

#include <utility>

namespace shardc::ir {

Sweeps placedOver(const Term &x, Sweeps sweeps, WindowEdges edges) {
  Shape window;
  window.reserve(sweeps.size());
  for (const Sweep &sweep : sweeps)
    window.emplace_back(sweep.size);
  if (x.rank() != std::ssize(sweeps) + 2 || shapeProblem(window))
    throw x.node().error("cannot move a window of {} over {}", toString(window),
                         toString(x.shape()));
  for (int64_t axis = 2; Sweep &sweep : sweeps) {
    const int64_t extent = x.extent(axis++);
    if (edges.padsToSame) {
      const int64_t lastStart = (extent - 1) / sweep.stride * sweep.stride;
      const int64_t total = std::max<int64_t>(lastStart + sweep.span() - extent, 0);
      sweep.before = (total + (edges.padsMoreBefore ? 1 : 0)) / 2;
      sweep.after = total - sweep.before;
    }
    const int64_t room = extent + sweep.before + sweep.after - sweep.span();
    sweep.stops = room < 0 ? 0 : room / sweep.stride + 1;
    if (edges.mayHangOver && room % sweep.stride != 0 && room > -sweep.stride &&
        sweep.stops * sweep.stride < extent + sweep.before)
      ++sweep.stops;
  }
  return sweeps;
}

/// For each position of the window, what it sees of `x` at every stop. The swept axes start at
/// `first`. `inside` fills the padding, and `beyond` what a last window hangs over it.
static Terms tapsOf(Term x, int64_t first, const Sweeps &sweeps, double inside, double beyond) {
  constexpr int64_t kMostTaps = 1024;
  Shape window;
  window.reserve(sweeps.size());
  for (const Sweep &sweep : sweeps)
    window.emplace_back(sweep.size);
  if (staticProduct(window) > kMostTaps)
    throw x.node().error("cannot move a window of {}; it may have {} positions at most",
                         toString(window), kMostTaps);
  for (int64_t axis = first; const Sweep &sweep : sweeps) {
    x = x.padded(axis, sweep.before, sweep.after, x.like(inside));
    const int64_t over = (sweep.stops - 1) * sweep.stride + sweep.span() - x.extent(axis);
    x = x.padded(axis++, 0, std::max<int64_t>(over, 0), x.like(beyond));
  }
  Terms taps{x};
  for (int64_t axis = first; const Sweep &sweep : sweeps) {
    for (const Term &tap : std::exchange(taps, {}))
      for (int64_t position = 0; position < sweep.size; ++position)
        taps.push_back(tap.sliced(axis, position * sweep.dilation, sweep.stops, sweep.stride));
    ++axis;
  }
  return taps;
}

Ints windowOf(const Term &filters) {
  Ints sizes;
  for (int64_t axis = 2; axis < filters.rank(); ++axis)
    sizes.push_back(filters.extent(axis));
  return sizes;
}

Term convolved(const Term &x, const Term &filters, Sweeps sweeps, int64_t groups) {
  const NodeBuilder &c = x.node();
  const int64_t channels = filters.extent(1);
  if (groups < 1 || groups > kMaxKnownElements || filters.extent(0) % groups != 0 ||
      channels * groups != x.extent(1))
    throw c.error("cannot apply {} to {} in {} groups", toString(filters.shape()),
                  toString(x.shape()), groups);

  // A text model's window covers the whole last axis, which then needs no slice for each position.
  const bool coversLast = sweeps.size() > 1 && sweeps.back().size == x.extent(-1) &&
                          sweeps.back().stops == 1 && sweeps.back().dilation == 1 &&
                          sweeps.back().before == 0;
  if (coversLast)
    sweeps.pop_back();
  const Term image = x.moved(1, -1), window = filters.moved(1, -1);
  const Term rows = window.reshaped(mergeAxes(c, window.shape(), 1, window.rank()));
  const int64_t each = filters.extent(0) / groups;
  Terms parts;
  for (int64_t group = 0; group < groups; ++group) {
    Term own = image.sliced(-1, group * channels, channels);
    if (coversLast)
      own = own.reshaped(mergeAxes(c, own.shape(), own.rank() - 2, own.rank()));
    const Term seen = joined(tapsOf(own, 1, sweeps, 0, 0), -1);
    parts.push_back(timesRowsOf(seen, rows.sliced(0, group * each, each)));
  }
  const Term result = joined(parts, -1);
  return coversLast ? result.unsqueezed(-2) : result;
}

/// The earlier tap is the second operand, and so gets the gradient of a tie.
static Term combinedTaps(const Terms &taps, OpName op) {
  Term result = taps.front();
  for (const Term &tap : llvm::drop_begin(taps))
    result = tap.combine(op, result);
  return result;
}

Term maxPooled(const Term &x, const Sweeps &sweeps) {
  return combinedTaps(tapsOf(x, 2, sweeps, -kInfinity, -kInfinity), "max");
}

Term averagePooled(const Term &x, const Sweeps &sweeps, bool countsPadding) {
  const Term sums = combinedTaps(tapsOf(x, 2, sweeps, 0, 0), "add");
  const Shape shape = x.shape();
  const Term ones = x.like(1).broadcast(Shape(shape.begin() + 2, shape.end()));
  return sums / combinedTaps(tapsOf(ones, 0, sweeps, countsPadding ? 1 : 0, 0), "add");
}

} // namespace shardc::ir
