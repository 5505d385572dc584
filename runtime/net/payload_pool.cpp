#include "runtime/net/payload_pool.h"

#include "ir/support/error.h"

#include <llvm/Support/MathExtras.h>

#include <algorithm>
#include <bit>
#include <cstdlib>

namespace shardc::runtime {

constexpr size_t kPage = 4096;

/// Powers of two let messages whose size varies from step to step share buffers. Pages beyond the
/// message are never touched, so they cost no memory.
size_t PayloadPool::capacityFor(size_t bytes) {
  return bytes > kMaxIdleBytes ? llvm::alignTo(bytes, kPage)
                               : std::bit_ceil(std::max(bytes, BufferSource::kHeadBytes));
}

/// The alignment is also the room that is left before the buffer.
static size_t alignmentFor(size_t capacity) { return std::min(capacity, kPage); }

static std::byte *newBuffer(size_t capacity) {
  const size_t alignment = alignmentFor(capacity);
  auto *start = static_cast<std::byte *>(std::aligned_alloc(alignment, alignment + capacity));
  return start == nullptr ? nullptr : start + alignment;
}

static void freeBuffer(std::byte *buffer, size_t capacity) {
  std::free(buffer - alignmentFor(capacity));
}

PayloadPool::~PayloadPool() {
  for (size_t power = 0; power < idle_.size(); ++power)
    for (std::byte *buffer : idle_[power])
      freeBuffer(buffer, size_t{1} << power);
}

Payload PayloadPool::allocate(size_t bytes) {
  const size_t capacity = capacityFor(bytes);
  std::byte *data = bytes > kMaxIdleBytes ? nullptr : takeIdle(capacity);
  if (data == nullptr && bytes <= PTRDIFF_MAX)
    data = newBuffer(capacity);
  if (data == nullptr)
    throw failure("", "cannot allocate {} bytes for a message", bytes)
        .fix("use a smaller batch or more servers; `shardc explain` shows each role's memory");
  holdersOf(data) = 1;
  return handleOn(data, bytes);
}

std::byte *PayloadPool::takeIdle(size_t capacity) {
  const std::scoped_lock lock(mutex_);
  std::vector<std::byte *> &buffers = idle_[std::countr_zero(capacity)];
  if (buffers.empty())
    return nullptr;
  std::byte *data = buffers.back();
  buffers.pop_back();
  idleBytes_ -= capacity;
  return data;
}

void PayloadPool::recycle(std::byte *buffer, size_t bytes) {
  const size_t capacity = capacityFor(bytes);
  if (bytes > kMaxIdleBytes) {
    freeBuffer(buffer, capacity);
    return;
  }
  const std::scoped_lock lock(mutex_);
  idle_[std::countr_zero(capacity)].push_back(buffer);
  idleBytes_ += capacity;
  // The largest go first: they tend to be one-off transfers, such as initial weights.
  for (size_t power = idle_.size() - 1; idleBytes_ > kMaxIdleBytes; --power)
    for (auto &buffers = idle_[power]; idleBytes_ > kMaxIdleBytes && !buffers.empty();
         buffers.pop_back()) {
      freeBuffer(buffers.back(), size_t{1} << power);
      idleBytes_ -= size_t{1} << power;
    }
}

} // namespace shardc::runtime
