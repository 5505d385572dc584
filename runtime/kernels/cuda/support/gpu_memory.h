#pragma once

#include "runtime/kernels/cuda/support/wait_guard.h"
#include "runtime/params/host_memory.h"

#include <map>
#include <vector>

namespace shardc::runtime::cuda {

/// Hands out memory that is not zeroed. Released memory stays in place until `freeRetired`, since
/// queued work may still use it.
class GpuMemory {
public:
  /// The pointer `waitGuard` outlives the `GpuMemory`, and may change.
  explicit GpuMemory(WaitGuard *const &waitGuard) : waitGuard_(waitGuard) {}

  Allocation onGpu(size_t bytes);
  /// Host memory that the GPU copies without the host's help.
  Allocation pinned(size_t bytes);
  /// The same, but memory that is released serves a later call for that size. The GPU must be done
  /// with it by then. Pinning is slow, and each epoch's input workers want their batches anew.
  Allocation pinnedForReuse(size_t bytes);

  bool hasRetired() const { return !retired_->onGpu.empty() || !retired_->pinned.empty(); }
  /// The GPU must be idle.
  void freeRetired() { retired_->free(); }

private:
  struct Retired {
    std::vector<void *> onGpu, pinned;

    ~Retired() { free(); }
    void free();
  };

  WaitGuard *const &waitGuard_;
  std::shared_ptr<Retired> retired_ = std::make_shared<Retired>();
  using Spare = std::multimap<size_t, Allocation>;
  std::shared_ptr<Spare> spare_ = std::make_shared<Spare>();
};

} // namespace shardc::runtime::cuda
