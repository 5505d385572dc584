#pragma once

#include "runtime/executor/kernel.h"
#include "runtime/params/host_memory.h"

namespace shardc::runtime {

struct CollectiveSetup;

/// Runs the programs that are lowered for its kind. Kernels and copies take effect in the order of
/// the calls. Pointers are into the device's own memory unless they are named `host`.
class Device {
public:
  virtual ~Device() = default;

  virtual ir::DeviceKind kind() const = 0;
  /// The kernel of any op in such a program, the host's ops included. Empty if there is none.
  virtual Kernel makeKernel(const KernelSite &site) = 0;
  /// Waits until all trainers have joined.
  virtual std::unique_ptr<Collective> openCollective(const CollectiveSetup &setup) = 0;

  /// Gives zeroed memory.
  virtual Allocation allocate(size_t bytes) = 0;
  /// The ranges must not overlap.
  virtual void copy(void *to, const void *from, size_t bytes) = 0;
  /// `host` may be reused as soon as this returns.
  virtual void upload(void *to, const void *host, size_t bytes) = 0;
  /// Leave `host` alone until `finishDownloads`.
  virtual void startDownload(void *host, const void *from, size_t bytes) = 0;

  // The rest matters only to a device that queues its work and has memory of its own.

  virtual void beginRun(const ir::Program &) {}
  /// Starts the work that is still queued, without waiting for it.
  virtual void endRun() {}
  /// Waits for the downloads, and throws the errors that kernels have recorded.
  virtual void finishDownloads() {}
  /// Forgets the unfinished downloads, whose targets an error may have freed.
  virtual void cancelDownloads() {}
  /// Brings the shards in host memory up to date with the device's copies.
  virtual void fetchParameters() {}
};

} // namespace shardc::runtime
