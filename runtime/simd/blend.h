#pragma once

#include "runtime/simd/rows.h"

namespace shardc::runtime::simd {

/// matrix[indices[i]] = matrixFactor * matrix[indices[i]] + listFactor * list[i]. A negative index
/// is skipped.
void blendRows(const float *list, llvm::ArrayRef<int64_t> indices, const Rows &matrix,
               float matrixFactor, float listFactor);

} // namespace shardc::runtime::simd
