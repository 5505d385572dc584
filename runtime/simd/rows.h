#pragma once

#include <llvm/ADT/ArrayRef.h>

#include <cstdint>

/// Moves between chosen rows of a matrix and a contiguous list. Callers check the indices.
namespace shardc::runtime::simd {

struct Rows {
  float *data = nullptr;
  int64_t width = 0;
  int64_t stride = width;
};

/// Whether each index is from 0 to height - 1.
bool areAllRows(llvm::ArrayRef<int64_t> indices, int64_t height);

/// list[i] = matrix[indices[i]]
void gatherRows(const Rows &matrix, llvm::ArrayRef<int64_t> indices, float *list);
/// matrix[indices[i]] = list[i]
void scatterRows(const float *list, llvm::ArrayRef<int64_t> indices, const Rows &matrix);
/// matrix[indices[i]] += list[i], in order.
void scatterAddRows(const float *list, llvm::ArrayRef<int64_t> indices, const Rows &matrix);
/// The same, but only for the indices from `begin` up to `end`.
void scatterAddRowsIn(int64_t begin, int64_t end, const float *list,
                      llvm::ArrayRef<int64_t> indices, const Rows &matrix);
/// matrix[indices[i]] += list[positions[i]], in order.
void scatterAddRowsAt(llvm::ArrayRef<int64_t> positions, const float *list,
                      llvm::ArrayRef<int64_t> indices, const Rows &matrix);

} // namespace shardc::runtime::simd
