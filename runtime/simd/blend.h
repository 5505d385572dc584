#pragma once

#include "runtime/simd/rows.h"

namespace shardc::runtime::simd {

/// matrix[indices[i]] = keep * matrix[indices[i]] + take * list[i]. A negative index is skipped.
void blendRows(const float *list, llvm::ArrayRef<int64_t> indices, const Rows &matrix, float keep,
               float take);

} // namespace shardc::runtime::simd
