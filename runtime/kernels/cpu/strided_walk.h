#pragma once

#include "runtime/executor/thread_pool.h"
#include "runtime/kernels/common/strides.h"
#include "runtime/simd/copy.h"

#include <array>

namespace shardc::runtime::cpu {

/// The innermost three axes of a walk, with each tensor's offset and strides there.
struct Block {
  simd::PerAxis sizes{1, 1, 1};
  std::array<int64_t, 3> offset{};
  std::array<simd::PerAxis, 3> strides{};

  /// Calls `visit` with each element's position in the three tensors.
  template <typename Visit> void forEachElement(const Visit &visit) const {
    for (int64_t plane = 0; plane < sizes[0]; ++plane)
      for (int64_t row = 0; row < sizes[1]; ++row)
        for (int64_t column = 0; column < sizes[2]; ++column) {
          const auto in = [&](size_t tensor) {
            const simd::PerAxis &steps = strides[tensor];
            return offset[tensor] + plane * steps[0] + row * steps[1] + column * steps[2];
          };
          visit(in(0), in(1), in(2));
        }
  }
};

/// Visits a shape in three tensors at once, in blocks that are as large as their strides allow.
/// A kernel plans it again only when the shape changes.
class StridedWalk {
public:
  bool isFor(const Sizes &shape) const { return !axes_.empty() && shape == shape_; }
  void plan(const Sizes &shape, const std::array<Sizes, 3> &strides,
            const std::array<int64_t, 3> &offset = {});
  /// For a copy from the second tensor to the first: makes a block's rows the axis that lies side
  /// by side in the source, so that the block is a plain transposition.
  void followSource();
  void run(ThreadPool &pool, llvm::function_ref<void(const Block &)> visit) const;

private:
  struct Axis {
    int64_t size;
    std::array<int64_t, 3> stride;
  };

  /// Visits the positions from `begin` to `end` of the first axis.
  static void visitAll(llvm::ArrayRef<Axis> axes, std::array<int64_t, 3> offset, int64_t begin,
                       int64_t end, llvm::function_ref<void(const Block &)> visit);

  Sizes shape_;
  std::array<int64_t, 3> offset_{};
  llvm::SmallVector<Axis, ir::kMaxRank> axes_;
};

} // namespace shardc::runtime::cpu
