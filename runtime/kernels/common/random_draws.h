// Plain C++17, so that every device runs this same arithmetic.
#pragma once

#include <Random123/philox.h>

#include <cmath>
#include <cstdint>

namespace shardc::runtime {

/// Makes the numbers of one `random` op, each from 64 random bits of its own.
struct RandomDraws {
  /// The elements that one call of the generator decides.
  static constexpr int64_t kBlockSize = 4;

  uint64_t seed = 0, nameHash = 0;

  /// Fills one block of a key's `width` elements, which start at `out`, with `numberOf(bits)`.
  template <typename T, typename NumberOf>
  R123_CUDA_DEVICE void fill(int64_t key, int64_t block, int64_t width, T *out,
                             NumberOf numberOf) const {
    const philox4x64_ctr_t counter{
        {static_cast<uint64_t>(key), static_cast<uint64_t>(block), 0, 0}};
    const philox4x64_ctr_t words = philox4x64_R(philox4x64_rounds, counter, {{seed, nameHash}});
    const int64_t first = block * kBlockSize;
    for (int64_t index = 0; index < kBlockSize; ++index)
      if (first + index < width)
        out[first + index] = numberOf(words.v[index]);
  }
};

/// Takes only as many bits as a float holds, since more could round up to 1.
struct UniformFromBits {
  R123_CUDA_DEVICE float operator()(uint64_t bits) const {
    return static_cast<float>(bits >> 40) * 0x1p-24F;
  }
};

/// The Box-Muller transform of the two halves of the bits.
struct NormalFromBits {
  R123_CUDA_DEVICE float operator()(uint64_t bits) const {
    constexpr float kTurn = 6.2831853F;
    const float aboveZero = static_cast<float>((bits >> 32) + 1) * 0x1p-32F;
    const float angle = static_cast<float>(bits & 0xFFFFFFFF) * 0x1p-32F * kTurn;
    return std::sqrt(-2 * std::log(aboveZero)) * std::cos(angle);
  }
};

/// Scales the bits to the range, so two integers' chances differ by at most 2^-64.
struct IntegerFromBits {
  uint64_t count = 1;

  R123_CUDA_DEVICE int64_t operator()(uint64_t bits) const {
    uint64_t high = 0;
    mulhilo64(bits, count, &high);
    return static_cast<int64_t>(high);
  }
};

} // namespace shardc::runtime
