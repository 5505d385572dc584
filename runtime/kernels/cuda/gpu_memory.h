#pragma once

#include "runtime/kernels/cuda/supervisor.h"
#include "runtime/params/host_memory.h"

#include <vector>

namespace shardc::runtime::cuda {

/// Hands out memory that is not zeroed. What is let go stays in place until `freeRetired`, since
/// queued work may still use it.
class GpuMemory {
public:
  /// `supervisor` outlives this, and may change.
  explicit GpuMemory(Supervisor *const &supervisor) : supervisor_(supervisor) {}

  Allocation onGpu(size_t bytes);
  /// Host memory that the GPU copies without the host's help.
  Allocation pinned(size_t bytes);

  bool hasRetired() const { return !retired_->onGpu.empty() || !retired_->pinned.empty(); }
  /// The GPU must be idle.
  void freeRetired() { retired_->free(); }

private:
  struct Retired {
    std::vector<void *> onGpu, pinned;

    ~Retired() { free(); }
    void free();
  };

  Supervisor *const &supervisor_;
  std::shared_ptr<Retired> retired_ = std::make_shared<Retired>();
};

} // namespace shardc::runtime::cuda
