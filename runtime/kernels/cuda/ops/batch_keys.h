#pragma once

#include "runtime/kernels/cuda/ops/gpu_kernels.h"

namespace shardc::runtime::cuda {

/// A batch's keys. The token of an `upload_keys` points to one, in host memory.
struct BatchKeys {
  /// A copy, since the host's keys are dead once they are uploaded.
  std::vector<KeyList> listsOnHost;
  const KeyList *lists = nullptr;
  const uint32_t *keys = nullptr;
  /// Only if the keys are sorted. `range` has an entry for each list.
  Runs runs{};

  static const BatchKeys &of(const Tensor &token) {
    return *static_cast<const BatchKeys *>(token.data);
  }
  RowChoice choiceOf(int64_t list) const { return {.keys = keys, .list = lists + list}; }
};

/// The sums of a `sum_rows` or a `table_gradient`.
class KeyedSums {
public:
  KeyedSums(const ir::Program &program, const ir::Op &op);

  /// The op's operands must be alive in the call's workspace.
  PendingSums describe(const GpuCall &call);

private:
  ir::Values operands_;
  ir::Ints lists_;
  int64_t width_;
  std::vector<const float *> gradients_;
  Scratch pieces_;
};

/// For each of the op's operands, the sums that it stands for if a `table_gradient` makes it.
std::vector<std::optional<KeyedSums>> tableGradientsOf(const ir::OpView &op);

} // namespace shardc::runtime::cuda
