#pragma once

#include "runtime/kernels/common/formulas/dropout_draws.h"

#include <llvm/ADT/ArrayRef.h>

namespace shardc::runtime::simd {

/// What `draws.apply` does to each block of each key's `width` elements. `out` may be `x`.
void dropOut(const DropoutDraws &draws, llvm::ArrayRef<int64_t> keys, int64_t width, const float *x,
             float *out);

} // namespace shardc::runtime::simd
