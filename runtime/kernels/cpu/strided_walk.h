#pragma once

#include "runtime/executor/thread_pool.h"
#include "runtime/kernels/common/strides.h"

#include <array>

namespace shardc::runtime::cpu {

/// The innermost two axes of a walk, with each tensor's offset and strides there.
struct Tile {
  using PerTensor = std::array<int64_t, 3>;

  int64_t rows = 1, columns = 1;
  PerTensor offset{}, rowStride{}, columnStride{};
};

/// Visits `shape` in three tensors at once, in tiles that are as large as their strides allow.
void walk(ThreadPool &pool, llvm::ArrayRef<int64_t> shape, const std::array<Sizes, 3> &strides,
          llvm::function_ref<void(const Tile &)> visit);

} // namespace shardc::runtime::cpu
