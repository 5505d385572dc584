#pragma once

#include "runtime/kernels/common/formulas/lists.h"

namespace shardc::runtime::formula {

/// The values of a formula's `kAttributes`, in order.
using AttributeValues = std::array<float, 2>;

#include "runtime/kernels/common/formulas/elementwise-inl.h"

template <typename Formula> constexpr int32_t elementwiseIndex() {
  return indexIn<Formula>(ElementwiseFormulas());
}

/// `read(name)` gives the value of one of the op's attributes.
template <typename Formula, typename Read> AttributeValues attributesOf(const Read &read) {
  AttributeValues values{};
  float *next = values.data();
  for (const char *name : Formula::kAttributes)
    *next++ = static_cast<float>(read(name));
  return values;
}

} // namespace shardc::runtime::formula
