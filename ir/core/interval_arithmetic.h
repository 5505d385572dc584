#pragma once

#include "ir/core/op_def.h"

#include <limits>

/// Arithmetic on the ranges that values can take.
namespace shardc::ir {

inline constexpr double kUnbounded = std::numeric_limits<double>::infinity();

bool isPoint(Bounds x);
bool isFinite(Bounds x);
/// Whether the range lies from 0 to 1. Allows for constants such as 1/3, and for an epsilon that is
/// added before a logarithm.
bool isInUnit(Bounds x);

/// The smallest range that holds both.
Bounds hull(Bounds a, Bounds b);
Bounds timesBounds(Bounds a, Bounds b);
/// The range of an `add`, `sub`, `mul`, `div` or `keep` whose operands have these ranges.
Bounds arithmeticBounds(const Op &op, Bounds a, Bounds b);
Bounds boundsOfLiteral(const Literal &literal);

} // namespace shardc::ir
