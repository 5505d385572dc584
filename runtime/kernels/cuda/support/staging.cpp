#include "runtime/kernels/cuda/support/staging.h"

#include <llvm/Support/MathExtras.h>

#include <algorithm>

namespace shardc::runtime::cuda {

void Staging::addChunk(size_t bytes) {
  constexpr size_t kLeastChunk = 64 << 10;
  bytes = std::max(bytes, kLeastChunk);
  chunks_.push_back({.host = memory_->pinned(bytes),
                     .device = use_ == Use::Uploads ? memory_->onGpu(bytes) : nullptr,
                     .capacity = bytes});
}

Staged Staging::take(size_t bytes) {
  constexpr size_t kAlignment = 16;
  bytes = llvm::alignTo(bytes, kAlignment);
  if (chunks_.empty() || bytes > chunks_.back().capacity - chunks_.back().used)
    addChunk(bytes);
  Chunk &chunk = chunks_.back();
  const size_t offset = chunk.used;
  chunk.used += bytes;
  return {.host = chunk.host.get() + offset,
          .device = chunk.device ? chunk.device.get() + offset : nullptr};
}

bool Staging::send(const Stream &stream) {
  bool hasSent = false;
  for (Chunk &chunk : chunks_) {
    if (chunk.sent == chunk.used)
      continue;
    check(cudaMemcpyAsync(chunk.device.get() + chunk.sent, chunk.host.get() + chunk.sent,
                          chunk.used - chunk.sent, cudaMemcpyHostToDevice, stream.get()),
          "cudaMemcpyAsync");
    chunk.sent = chunk.used;
    hasSent = true;
  }
  return hasSent;
}

void Staging::clear() {
  size_t used = 0;
  for (Chunk &chunk : chunks_) {
    used += chunk.used;
    chunk.used = chunk.sent = 0;
  }
  if (chunks_.size() > 1) {
    chunks_.clear();
    addChunk(used + used / 2);
  }
}

} // namespace shardc::runtime::cuda
