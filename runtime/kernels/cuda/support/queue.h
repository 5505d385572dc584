#pragma once

#include "runtime/executor/pinned_batch.h"
#include "runtime/kernels/cuda/support/launcher.h"
#include "runtime/kernels/cuda/support/staging.h"
#include "runtime/kernels/cuda/support/wait_guard.h"

#include <llvm/Support/SaveAndRestore.h>

#include <algorithm>
#include <array>
#include <map>
#include <vector>

namespace shardc::runtime::cuda {

/// All work for one GPU, in the order of the calls.
///
/// Commands are held back until something needs their results, so that a whole step becomes one
/// upload and one graph. Kernels, uploads, downloads and communication each have a stream. The host
/// may prepare one run while the GPU works on the one before, and the stream of the uploads then
/// sorts that run's ids too.
class Queue {
public:
  explicit Queue(bool tf32);
  Queue(const Queue &) = delete;
  Queue &operator=(const Queue &) = delete;
  ~Queue();

  GpuMemory &memory() { return memory_; }

  /// `allocate`, `pin` and `copy` behave as in `Device`.
  Allocation allocate(size_t bytes);
  PinnedBatch pin(size_t bytes);
  void copy(void *to, const void *from, size_t bytes);
  /// `host` may be reused as soon as this returns.
  void upload(void *device, const void *host, size_t bytes);

  /// For whole parameters: waits for all work, but pins no memory.
  void copyUnstaged(void *to, const void *from, size_t bytes, cudaMemcpyKind kind);

  /// `host` is written by the next `finishDownloads`.
  void startDownload(void *host, const void *device, size_t bytes);
  void finishDownloads();
  /// For when an error has freed the downloads' targets.
  void cancelDownloads() { downloads_.clear(); }

  /// What was staged before may be overwritten from now on. `program` identifies the program that
  /// runs. `batch` is as in `Device`.
  void beginRun(const void *program, PinnedBatch *batch = nullptr);
  /// 0 and 1 in turn. The GPU is done with the last run that had this number.
  size_t turn() const { return turn_; }

  /// Where the `count` values that `fill` writes will be on the GPU. `fill` must not wait for the
  /// GPU, since that would send them unwritten.
  template <typename T> T *stage(int64_t count, llvm::function_ref<void(T *)> fill) {
    const auto [host, device] = uploads_[turn_].staging.take(steadySize(count) * sizeof(T));
    const llvm::SaveAndRestore filling(isFilling_, true);
    fill(reinterpret_cast<T *>(host));
    return reinterpret_cast<T *>(device);
  }
  /// Values in the run's pinned batch are not copied.
  template <typename T> T *stageCopy(llvm::ArrayRef<T> values) {
    if (std::byte *twin = uploads_[turn_].staging.twinOf(static_cast<const void *>(values.data())))
      return reinterpret_cast<T *>(twin);
    return stage<T>(std::ssize(values), [&](T *host) { std::ranges::copy(values, host); });
  }
  /// For a size that differs from run to run.
  Count stageCount(int64_t count) { return {stageCopy<int64_t>(count), steadySize(count)}; }
  /// At least `size`, and the same at this point of most runs, so that launches repeat.
  int64_t steadySize(int64_t size);

  /// Has commands that need only what is staged run right behind the upload, beside the kernels of
  /// the run before. They must write no memory that those use.
  void addAhead(llvm::ArrayRef<Command> commands, bool mayRepeat);
  void add(const Command &command) { held_.push_back(command); }
  /// Launches the commands that are held. What is staged arrives before the first of them.
  void flush();

  const Stream &communication() const { return communication_; }
  /// Holds communication back until the work so far is done.
  void beforeCommunication();
  /// Holds later work back until this point of the communication.
  void afterCommunication(const Event &event);

  /// Blocks the host.
  void wait(const Event &event) const;
  /// Set while the GPU may be waiting for a peer.
  WaitGuard *waitGuard = nullptr;
  /// For when an exchange was cut off. The kernels behind it then compute with whatever had
  /// arrived, so every later wait throws, and no such value reaches a checkpoint.
  void spoil() { isSpoiled_ = true; }

private:
  struct Uploads {
    Staging staging;
    PinnedBatch batch;
    /// The GPU is done with `staging` here.
    Event released;
  };
  struct Download {
    void *to;
    const std::byte *pinned;
    size_t bytes;
  };

  void takeBatch(PinnedBatch &batch);
  /// The stream for kernels, once it can no longer overwrite what is being downloaded.
  const Stream &computeAfterDownloads();
  void waitUntilIdle();

  GpuMemory memory_{waitGuard};
  Stream compute_, upload_, download_, communication_;
  Allocation blasWorkspace_;
  Blas blas_;
  Launcher launcher_, launcherAhead_;
  std::vector<Command> held_, heldAhead_;
  bool aheadMayRepeat_ = false;

  std::array<Uploads, 2> uploads_;
  size_t turn_ = 0;
  bool isFilling_ = false, isSpoiled_ = false;
  Staging outbox_;
  std::vector<Download> downloads_;
  bool computeFollowsDownloads_ = true;

  std::map<const void *, std::vector<int64_t>> steadySizes_;
  std::vector<int64_t> *sizesOfRun_ = &steadySizes_[nullptr];
  size_t nextSize_ = 0;
};

} // namespace shardc::runtime::cuda
