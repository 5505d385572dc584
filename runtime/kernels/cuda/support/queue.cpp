#include "runtime/kernels/cuda/support/queue.h"

#include "ir/support/error.h"

#include <llvm/Support/MathExtras.h>

#include <bit>
#include <cstring>
#include <utility>

namespace shardc::runtime::cuda {

Queue::Queue(bool tf32)
    : blasWorkspace_(memory_.onGpu(Blas::kWorkspaceBytes)), blas_(blasWorkspace_.get(), tf32),
      launcher_(compute_, blas_), launcherAhead_(upload_, blas_),
      uploads_{Uploads{.staging = {memory_, Staging::Use::Uploads}},
               Uploads{.staging = {memory_, Staging::Use::Uploads}}},
      outbox_(memory_, Staging::Use::Downloads) {}

Queue::~Queue() {
  for (const Stream *stream : {&compute_, &upload_, &download_, &communication_})
    checkRelease(cudaStreamSynchronize(stream->get()), "work on the GPU");
}

Allocation Queue::allocate(size_t bytes) {
  Allocation memory = memory_.onGpu(bytes);
  guarded(waitGuard, [&] {
    check(cudaMemsetAsync(memory.get(), 0, bytes, compute_.get()), "cudaMemsetAsync");
  });
  return memory;
}

/// Behind a pinned batch, for the scalars and pointers that a step stages.
static constexpr size_t kRoomBehindBatch = 64 << 10;

PinnedBatch Queue::pin(size_t bytes) {
  // Few sizes, so that the memory of batches that have grown is reused too.
  bytes = llvm::alignTo(bytes, std::max(PinnedBatch::kAlignment, std::bit_floor(bytes) / 4));
  return {.memory = memory_.pinnedForReuse(bytes + kRoomBehindBatch), .capacity = bytes};
}

void Queue::copy(void *to, const void *from, size_t bytes) {
  if (bytes > 0)
    add(CopyWords{to, from, {.most = static_cast<int64_t>(bytes / sizeof(uint32_t))}});
}

void Queue::copyUnstaged(void *to, const void *from, size_t bytes, cudaMemcpyKind kind) {
  if (bytes == 0)
    return;
  // A copy of pageable memory blocks, with no deadline, until the work before it is done.
  waitUntilIdle();
  check(cudaMemcpyAsync(to, from, bytes, kind, compute_.get()), "cudaMemcpyAsync");
  wait(compute_.end());
}

void Queue::upload(void *device, const void *host, size_t bytes) {
  copy(device, stageCopy<std::byte>({static_cast<const std::byte *>(host), bytes}), bytes);
}

void Queue::startDownload(void *host, const void *device, size_t bytes) {
  if (bytes == 0)
    return;
  flush();
  download_.follow(compute_.end());
  std::byte *pinned = outbox_.take(bytes).host;
  check(cudaMemcpyAsync(pinned, device, bytes, cudaMemcpyDeviceToHost, download_.get()),
        "cudaMemcpyAsync");
  downloads_.push_back({.to = host, .pinned = pinned, .bytes = bytes});
  computeFollowsDownloads_ = false;
}

void Queue::finishDownloads() {
  if (downloads_.empty())
    return;
  wait(download_.end());
  for (const auto &[to, pinned, bytes] : downloads_)
    std::memcpy(to, pinned, bytes);
  downloads_.clear();
  outbox_.clear();
  computeFollowsDownloads_ = true;
}

void Queue::takeBatch(PinnedBatch &batch) {
  Uploads &uploads = uploads_[turn_];
  std::swap(uploads.batch, batch);
  const auto &[memory, capacity, used] = uploads.batch;
  if (batch.capacity < capacity)
    batch = pin(capacity);
  batch.used = 0;
  const size_t steady =
      llvm::alignTo(steadySize(static_cast<int64_t>(used)), PinnedBatch::kAlignment);
  uploads.staging.startWith(memory, std::min(steady, capacity), capacity + kRoomBehindBatch);
}

void Queue::beginRun(const void *program, PinnedBatch *batch) {
  flush();
  compute_.record(uploads_[turn_].released);
  turn_ = 1 - turn_;
  wait(uploads_[turn_].released);
  uploads_[turn_].staging.clear();
  if (memory_.hasRetired() || launcher_.isFull() || launcherAhead_.isFull()) {
    waitUntilIdle();
    launcher_.forgetGraphs();
    launcherAhead_.forgetGraphs();
    memory_.freeRetired();
  }
  sizesOfRun_ = &steadySizes_[program];
  nextSize_ = 0;
  if (batch != nullptr && batch->used > 0)
    takeBatch(*batch);
}

int64_t Queue::steadySize(int64_t size) {
  constexpr int64_t kHarmlessWaste = 256;
  if (nextSize_ == sizesOfRun_->size())
    sizesOfRun_->push_back(size);
  int64_t &steady = (*sizesOfRun_)[nextSize_++];
  if (size > steady || steady > 4 * size + kHarmlessWaste)
    steady = size + size / 4;
  return steady;
}

const Stream &Queue::computeAfterDownloads() {
  if (!std::exchange(computeFollowsDownloads_, true))
    compute_.follow(download_.end());
  return compute_;
}

void Queue::addAhead(llvm::ArrayRef<Command> commands, bool mayRepeat) {
  heldAhead_.insert(heldAhead_.end(), commands.begin(), commands.end());
  aheadMayRepeat_ = mayRepeat;
}

void Queue::flush() {
  if (isFilling_)
    throw internalError("a kernel may wait for the GPU before it has written what it stages");
  if (uploads_[turn_].staging.send(upload_) || !heldAhead_.empty()) {
    guarded(waitGuard, [&] {
      if (aheadMayRepeat_)
        launcherAhead_.launch(heldAhead_);
      else
        launcherAhead_.launchEach(heldAhead_);
    });
    heldAhead_.clear();
    compute_.follow(upload_.end());
  }
  if (held_.empty())
    return;
  computeAfterDownloads();
  guarded(waitGuard, [&] { launcher_.launch(held_); });
  held_.clear();
}

void Queue::beforeCommunication() {
  flush();
  communication_.follow(computeAfterDownloads().end());
}

void Queue::afterCommunication(const Event &event) {
  flush();
  compute_.follow(event);
}

void Queue::wait(const Event &event) const {
  if (isSpoiled_)
    throw failure("", "the values on the GPU are unsound, since an exchange over NCCL was cut off")
        .fix("go on from the last checkpoint with --resume");
  if (waitGuard != nullptr)
    waitGuard->await([&] { return event.hasPassed(); });
  else
    check(cudaEventSynchronize(event.get()), "work on the GPU");
}

void Queue::waitUntilIdle() {
  flush();
  for (const Stream *stream : {&compute_, &download_, &communication_})
    wait(stream->end());
}

} // namespace shardc::runtime::cuda
