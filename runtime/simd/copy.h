#pragma once

#include <array>
#include <cstdint>

namespace shardc::runtime::simd {

/// A number for each of three axes: planes, rows and columns.
using PerAxis = std::array<int64_t, 3>;

/// Copies a block between two layouts that do not overlap. It is fast if `to` has its columns side
/// by side, and `from` its columns or its rows.
void copy(const float *from, const PerAxis &fromStrides, float *to, const PerAxis &toStrides,
          const PerAxis &sizes);

} // namespace shardc::runtime::simd
