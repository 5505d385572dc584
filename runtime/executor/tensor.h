#pragma once

#include "ir/core/type.h"

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/SmallVector.h>

#include <algorithm>
#include <functional>
#include <numeric>

namespace shardc::runtime {

using Sizes = llvm::SmallVector<int64_t, ir::kMaxRank>;

inline int64_t productOf(llvm::ArrayRef<int64_t> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies());
}

/// `std::memcpy`, but the pointers may be null if there are no bytes.
inline void copyOnHost(void *to, const void *from, size_t bytes) {
  std::copy_n(static_cast<const char *>(from), bytes, static_cast<char *>(to));
}

/// A value during a run. Its elements are row-major, in memory that the tensor does not own.
struct Tensor {
  ir::DType dtype = ir::DType::F32;
  Sizes shape;
  void *data = nullptr;
  /// For a row-sparse value, the table row of each of its rows. Always in host memory.
  int64_t *rowIds = nullptr;

  float *f32() const { return static_cast<float *>(data); }
  int64_t *i64() const { return static_cast<int64_t *>(data); }
  llvm::ArrayRef<int64_t> integers() const { return {i64(), static_cast<size_t>(elements())}; }
  llvm::ArrayRef<int64_t> ids() const { return {rowIds, static_cast<size_t>(rows())}; }

  int64_t elements() const { return productOf(shape); }
  int64_t bytes() const { return elements() * sizeOf(dtype); }
  int64_t rows() const { return shape.front(); }
  /// The elements in each row.
  int64_t width() const { return productOf(llvm::ArrayRef(shape).drop_front()); }
};

} // namespace shardc::runtime
