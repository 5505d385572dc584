#pragma once

#include "runtime/executor/kernel.h"
#include "runtime/executor/pinned_batch.h"

namespace shardc::runtime {

struct CollectiveSetup;
class ThreadPool;

/// Runs the programs that are lowered for its kind. Kernels and copies take effect in the order of
/// the calls. Pointers are into the device's own memory unless they are named `host`. Values
/// reach that memory through the plan's `upload` ops.
class Device {
public:
  virtual ~Device() = default;

  virtual ir::DeviceKind kind() const = 0;
  /// The kernel of any op in such a program, the host's ops included. Empty if there is none.
  virtual Kernel makeKernel(const KernelSite &site) = 0;
  /// Waits until all trainers have joined.
  virtual std::unique_ptr<Collective> openCollective(const CollectiveSetup &setup) = 0;
  /// The threads of the host's kernels.
  virtual ThreadPool &hostThreads() = 0;

  /// Gives zeroed memory.
  virtual Allocation allocate(size_t bytes) = 0;
  /// Gives an empty batch with this capacity.
  virtual PinnedBatch pin(size_t bytes) = 0;
  /// The ranges must not overlap.
  virtual void copy(void *to, const void *from, size_t bytes) = 0;
  /// Leave `host` alone until `finishDownloads`.
  virtual void startDownload(void *host, const void *from, size_t bytes) = 0;
  /// Waits for the downloads, and throws the errors that kernels have recorded.
  virtual void finishDownloads() = 0;
  /// Forgets the unfinished downloads, whose targets an error may have freed.
  virtual void cancelDownloads() = 0;
  /// Brings the shards in host memory up to date with the device's copies.
  virtual void fetchParameters() = 0;

  /// Comes before the first kernel of each run. What the last run uploaded is no longer needed.
  /// `batch` may be null. The device may keep its memory, with what is in it, and leave other
  /// memory in its place.
  virtual void beginRun(const ir::Program &program, PinnedBatch *batch) = 0;
  /// Starts the work that is still queued, without waiting for it.
  virtual void endRun() = 0;
};

} // namespace shardc::runtime
