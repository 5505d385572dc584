#pragma once

#include "runtime/executor/kernel.h"

namespace shardc::runtime {

/// One program on a device with memory of its own. It chooses where each op runs, and moves values
/// to where they are needed. Its kernels are called with the host's workspace.
class Offload {
public:
  virtual ~Offload() = default;

  /// Called once for each op but the marks of fusions, in order. Empty if it has no kernel for this
  /// one.
  virtual Kernel makeKernel(const ir::OpView &op) = 0;

  /// The inputs are in the host's workspace.
  virtual void beginRun() = 0;
  /// Sets the device to work on what is left, without waiting for it.
  virtual void endRun() = 0;

  /// Starts to copy a value of the last run. Leave `host` alone until `finishFetches`.
  virtual void startFetch(ir::ValueId value, void *host) = 0;
  virtual void finishFetches() = 0;
};

} // namespace shardc::runtime
