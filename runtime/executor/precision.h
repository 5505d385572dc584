#pragma once

#include <array>
#include <cstdint>

namespace shardc::runtime {

/// What the operands of a matrix multiplication are rounded to. Sums and weights are always f32.
enum class Precision : uint8_t { F32, Bf16 };
constexpr auto namesOf(Precision) { return std::array{"f32", "bf16"}; }

} // namespace shardc::runtime
