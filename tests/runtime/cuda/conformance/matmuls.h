#pragma once

#include "runtime/kernels/cuda/support/blas.h"

#include <vector>

namespace shardc::test {

/// A matrix product whose operands are in host memory.
struct HostProduct {
  runtime::cuda::MatmulShape shape;
  std::vector<float> a, b, bias;
  /// In floats, from the start of an allocation.
  int64_t biasOffset = 0;
  bool tf32 = false;

  /// Seeded, from -3 to 3.
  static HostProduct ofWholeNumbers(const runtime::cuda::MatmulShape &shape, bool hasBias);

  std::vector<float> byLoops() const;
  /// On a queue of its own, which has chosen no algorithm yet.
  std::vector<float> onGpu() const;
};

} // namespace shardc::test
