#pragma once

#include "runtime/kernels/common/formulas/optimizers.h"

#include <llvm/ADT/ArrayRef.h>

#include <cstdint>

namespace shardc::runtime::simd {

/// `width` weights of each row, whose kinds of state follow `stateStride` floats apart. The one
/// value that a row-wise optimizer keeps is `stateStride` after the row's start.
struct UpdateTarget {
  float *weights = nullptr;
  int64_t width = 0;
  int64_t stateStride = 0;
  int64_t rowStride = 0;
};

/// `optimizer` is the index of a formula.
/// `gradients` has a row for each of the distinct `indices`. A negative index is skipped.
void updateRows(int32_t optimizer, const formula::UpdateStep &step, const UpdateTarget &target,
                llvm::ArrayRef<int64_t> indices, const float *gradients);

} // namespace shardc::runtime::simd
