#pragma once

#include "runtime/kernels/cuda/support/gpu_memory.h"

namespace shardc::runtime::cuda {

/// Memory on the GPU that an op keeps between its commands. It is not zeroed, and loses its
/// contents when it grows.
class Scratch {
public:
  template <typename T = float> T *get(GpuMemory &memory, int64_t count) {
    if (const size_t bytes = count * sizeof(T); bytes > capacity_ || !memory_) {
      capacity_ = memory_ ? bytes + bytes / 2 : bytes;
      memory_ = memory.onGpu(capacity_);
    }
    return reinterpret_cast<T *>(memory_.get());
  }

private:
  Allocation memory_;
  size_t capacity_ = 0;
};

} // namespace shardc::runtime::cuda
