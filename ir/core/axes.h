#pragma once

#include "ir/core/builder.h"

#include <numeric>
#include <utility>

namespace shardc::ir {

/// The `order` of a transpose that exchanges two axes.
inline Ints orderSwapping(size_t rank, size_t a, size_t b) {
  Ints order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[a], order[b]);
  return order;
}

/// Adds nothing if the two axes are the same. Doing it twice gives the value back.
inline ValueId swapAxes(Builder &builder, ValueId value, size_t a, size_t b) {
  if (a == b)
    return value;
  return builder.add("transpose", {value},
                     {{"order", orderSwapping(builder.shapeOf(value).size(), a, b)}});
}

} // namespace shardc::ir
