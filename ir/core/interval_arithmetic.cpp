#include "ir/core/interval_arithmetic.h"

#include <algorithm>
#include <cmath>

namespace shardc::ir {

bool isPoint(Bounds x) { return x.low == x.high; }
bool isFinite(Bounds x) { return std::isfinite(x.low) && std::isfinite(x.high); }
bool isInUnit(Bounds x) { return x.low >= -1e-5 && x.high <= 1 + 1e-5; }

Bounds hull(Bounds a, Bounds b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

Bounds timesBounds(Bounds a, Bounds b) {
  const auto times = [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; };
  const auto [low, high] = std::ranges::minmax(
      {times(a.low, b.low), times(a.low, b.high), times(a.high, b.low), times(a.high, b.high)});
  return {low, high};
}

Bounds arithmeticBounds(const Op &op, Bounds a, Bounds b) {
  if (op.is("add"))
    return {a.low + b.low, a.high + b.high};
  if (op.is("sub"))
    return {a.low - b.high, a.high - b.low};
  if (op.is("div"))
    return b.low >= 0 && b.high > 0 ? timesBounds(a, {1 / b.high, 1 / std::abs(b.low)}) : Bounds{};
  if (op.is("keep"))
    return timesBounds(a, {b.low > 0 ? 1.0 : 0.0, b.high > 0 ? 1.0 : 0.0});
  const Bounds product = timesBounds(a, b);
  return {op.operands[0] == op.operands[1] ? std::max(product.low, 0.0) : product.low,
          product.high};
}

Bounds boundsOfLiteral(const Literal &literal) {
  Bounds all{.low = kUnbounded, .high = -kUnbounded};
  const auto include = [&](const auto &values) {
    for (const auto value : values)
      all = hull(all, {static_cast<double>(value), static_cast<double>(value)});
  };
  if (literal.type.dtype == DType::F32)
    include(literal.data.as<float>());
  else
    include(literal.data.as<int64_t>());
  return all.low <= all.high ? all : Bounds{};
}

} // namespace shardc::ir
