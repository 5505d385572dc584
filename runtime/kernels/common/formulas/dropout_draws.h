// Plain C++17, for GPUs too. The CPU runs this same arithmetic on vectors.
#pragma once

#include <Random123/philox.h>

#include <cstdint>

namespace shardc::runtime {

/// Decides which of a key's elements one `dropout` op keeps.
struct DropoutDraws {
  /// The elements that one call of the generator decides.
  static constexpr int64_t kBlockSize = 8;

  uint64_t seed = 0, nameHash = 0;
  /// An element is dropped if its 32 random bits are below this. At 0 nothing needs drawing.
  uint64_t threshold = 0;
  float scale = 1;

  /// Does one block of a key's `width` elements, which start at `x` and `out`. They may be equal.
  R123_CUDA_DEVICE void apply(int64_t key, int64_t block, int64_t width, const float *x,
                              float *out) const {
    const philox4x64_ctr_t counter{
        {static_cast<uint64_t>(key), static_cast<uint64_t>(block), 0, 0}};
    const philox4x64_ctr_t words = philox4x64_R(philox4x64_rounds, counter, {{seed, nameHash}});
    const int64_t first = block * kBlockSize;
    for (int64_t index = 0; index < kBlockSize && first + index < width; ++index) {
      const auto bits = static_cast<uint32_t>(words.v[index / 2] >> (index % 2 * 32));
      out[first + index] = x[first + index] * (bits < threshold ? 0.0F : scale);
    }
  }
};

} // namespace shardc::runtime
