#pragma once

#include "ir/core/module.h"

#include <cstddef>
#include <cstdint>

namespace shardc::ir {

/// The operands of every update op. One gradient follows for each name in `parameters`.
inline constexpr size_t kUpdateStep = 0, kUpdateRateFactor = 1, kUpdateGradientScale = 2,
                        kUpdateFirstGradient = 3;

/// An exact sum of squares has two i64 limbs for each of an f32's 256 exponents. Integers add the
/// same in any order, so the sum does not depend on how the gradients are cut over servers.
inline constexpr int64_t kExactSumLimbs = 512;

/// Whether it has the parameter's shape, that of a server's piece, or some rows of a table.
bool suitsAsGradient(const Type &type, const Parameter &parameter);

} // namespace shardc::ir
