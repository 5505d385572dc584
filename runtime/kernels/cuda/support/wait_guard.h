#pragma once

#include <llvm/ADT/STLFunctionalExtras.h>

namespace shardc::runtime::cuda {

/// Gives the host a deadline while the GPU may be waiting for a peer.
class WaitGuard {
public:
  virtual ~WaitGuard() = default;
  /// Returns once `isDone`, or throws.
  virtual void await(llvm::function_ref<bool()> isDone) = 0;
  /// Makes CUDA calls that may block until the GPU is idle, as an allocation and a kernel's first
  /// launch do. If they outlast the deadline, the guard ends the GPU's wait and throws.
  virtual void guard(llvm::function_ref<void()> calls) = 0;
};

inline void guarded(WaitGuard *waitGuard, llvm::function_ref<void()> calls) {
  if (waitGuard != nullptr)
    waitGuard->guard(calls);
  else
    calls();
}

} // namespace shardc::runtime::cuda
