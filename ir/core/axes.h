#pragma once

#include "ir/core/builder.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace shardc::ir {

/// The axes from `first` up to `rank`, ascending. Empty if there is no axis `first`.
inline Ints axesFrom(int64_t first, int64_t rank) {
  Ints axes(std::max<int64_t>(rank - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

/// The `order` of a transpose that exchanges two axes.
inline Ints orderSwapping(size_t rank, size_t a, size_t b) {
  Ints order = axesFrom(0, static_cast<int64_t>(rank));
  std::swap(order[a], order[b]);
  return order;
}

/// Transposes two axes. Adds no op if they are the same axis.
inline ValueId swapAxes(Builder &builder, ValueId value, size_t a, size_t b) {
  if (a == b)
    return value;
  return builder.add("transpose", {value},
                     {{"order", orderSwapping(builder.shapeOf(value).size(), a, b)}});
}

} // namespace shardc::ir
