#include "runtime/kernels/cuda/support/staging.h"

#include <llvm/ADT/STLExtras.h>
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
  const auto fitsIn = [&](const Chunk &chunk) {
    return chunk.host && bytes <= chunk.capacity - chunk.used;
  };
  if (!fitsIn(lent_) && (chunks_.empty() || !fitsIn(chunks_.back())))
    addChunk(bytes);
  Chunk &chunk = fitsIn(lent_) ? lent_ : chunks_.back();
  const size_t offset = chunk.used;
  chunk.used += bytes;
  return {.host = chunk.host.get() + offset,
          .device = chunk.device ? chunk.device.get() + offset : nullptr};
}

void Staging::startWith(const Allocation &host, size_t used, size_t capacity) {
  if (capacity > lentBytes_) {
    lent_.device = memory_->onGpu(capacity);
    lentBytes_ = capacity;
  }
  lent_ = {.host = host, .device = lent_.device, .capacity = capacity, .used = used};
}

std::byte *Staging::twinOf(const void *host) const {
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(host) - reinterpret_cast<uintptr_t>(lent_.host.get());
  return offset < lent_.used ? lent_.device.get() + offset : nullptr;
}

bool Staging::send(const Stream &stream) {
  bool hasSent = false;
  for (Chunk &chunk : llvm::concat<Chunk>(llvm::MutableArrayRef(lent_), chunks_)) {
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
  lent_ = {.device = lent_.device};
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
