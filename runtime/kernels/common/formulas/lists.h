// This folder is plain C++17 and includes nothing else of the project, so that nvcc and the vector
// loops can both compile it.
#pragma once

#include <array>
#include <cstdint>
#include <type_traits>

#ifdef __CUDACC__
#define SHARDC_FORMULA __host__ __device__ __forceinline__
#else
#define SHARDC_FORMULA inline __attribute__((always_inline))
#endif

namespace shardc::runtime::formula {

/// Formulas are types. Each device makes its kernels and its dispatch from a list of them.
template <typename... Formulas> struct List {};

/// Calls `visit` with a value of each formula's type, in order.
template <typename... Formulas, typename Visit>
void forEach(List<Formulas...>, const Visit &visit) {
  (visit(Formulas{}), ...);
}

/// The formula's position in the list, which stands for it at run time.
template <typename Formula, typename... Formulas> constexpr int32_t indexIn(List<Formulas...>) {
  static_assert((std::is_same_v<Formula, Formulas> || ...), "the formula is not in the list");
  constexpr std::array<bool, sizeof...(Formulas)> kMatches{std::is_same_v<Formula, Formulas>...};
  int32_t index = 0;
  while (!kMatches[index])
    ++index;
  return index;
}

} // namespace shardc::runtime::formula
