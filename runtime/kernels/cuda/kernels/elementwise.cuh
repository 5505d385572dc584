#pragma once

#include "runtime/kernels/cuda/kernels/grid.cuh"

namespace shardc::runtime::cuda {
// NOLINTBEGIN(misc-use-internal-linkage): clang-tidy does not know that this is a header.

template <typename Formula, int N>
__device__ Pack<N> applyToPacks(const formula::AttributeValues &attributes, const Pack<N> &a,
                                const Pack<N> &b, const Pack<N> &c) {
  Pack<N> result;
#pragma unroll
  for (int i = 0; i < N; ++i)
    result.at[i] =
        formula::evaluate<Formula>(formula::ScalarMath(), attributes, a.at[i], b.at[i], c.at[i]);
  return result;
}

/// All threads take the same branch, so one kernel serves every formula at little cost.
template <int N, typename... Formulas>
__device__ Pack<N> applyChosen(formula::List<Formulas...>, int32_t chosen,
                               const formula::AttributeValues &attributes, const Pack<N> &a,
                               const Pack<N> &b, const Pack<N> &c) {
  Pack<N> result{};
  int32_t index = 0;
  static_cast<void>(
      ((index++ == chosen && (result = applyToPacks<Formulas>(attributes, a, b, c), true)) || ...));
  return result;
}

// NOLINTEND(misc-use-internal-linkage)
} // namespace shardc::runtime::cuda
