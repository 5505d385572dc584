#pragma once

#include <cstdint>

/// Converts between f32 and the 16-bit floats.
namespace shardc::runtime::simd {

enum class Half : uint8_t { F16, Bf16 };

/// Rounds to nearest, ties to even. Gives false, and no useful `out`, unless all results are
/// finite.
bool narrow(Half format, const float *values, uint16_t *out, int64_t count);
void widen(Half format, const uint16_t *values, float *out, int64_t count);

} // namespace shardc::runtime::simd
