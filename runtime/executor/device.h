#pragma once

#include "runtime/executor/kernel.h"
#include "runtime/params/host_memory.h"

namespace shardc::runtime {

struct CollectiveSetup;
class Offload;

/// Where tensors live and kernels run. Kernels and copies take effect in the order of the calls.
class Device {
public:
  virtual ~Device() = default;

  /// Zeroed.
  virtual Allocation allocate(size_t bytes) = 0;
  /// `host` may be reused as soon as this returns.
  virtual void upload(void *device, const void *host, size_t bytes) = 0;
  /// Waits for the work that writes these bytes.
  virtual void download(void *host, const void *device, size_t bytes) = 0;
  /// Within the device, between ranges that do not overlap.
  virtual void copy(void *to, const void *from, size_t bytes) = 0;

  /// Empty if the device has no kernel for the op.
  virtual Kernel makeKernel(const KernelSite &site) = 0;
  /// The device whose memory is the host's.
  virtual Device &host() = 0;
  /// Null for the host. `workspace` is the program's in host memory, and outlives the result.
  virtual std::unique_ptr<Offload> offload(const ir::Program &program, const CommKernelState &state,
                                           Workspace &workspace) = 0;

  /// Waits until all trainers have joined.
  virtual std::unique_ptr<Collective> openCollective(const CollectiveSetup &setup) = 0;
  /// Brings the shards, which are in host memory, up to date with the device's copies.
  virtual void fetchParameters() = 0;
};

} // namespace shardc::runtime
