#include "runtime/channel/payload.h"

#include "ir/support/error.h"
#include "runtime/channel/payload_pool.h"

#include <llvm/Support/MathExtras.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>

namespace shardc::runtime {

constexpr size_t kCacheLine = 64, kPage = 4096;
constexpr size_t kMaxIdleBytes = size_t{256} << 20;

Payload::Payload(Payload &&other) noexcept
    : pool_(std::move(other.pool_)), data_(std::exchange(other.data_, nullptr)),
      size_(std::exchange(other.size_, 0)), capacity_(std::exchange(other.capacity_, 0)) {}

Payload &Payload::operator=(Payload &&other) noexcept {
  Payload taken(std::move(other));
  std::swap(pool_, taken.pool_);
  std::swap(data_, taken.data_);
  std::swap(size_, taken.size_);
  std::swap(capacity_, taken.capacity_);
  return *this;
}

Payload::~Payload() {
  if (pool_)
    pool_->recycle(data_, capacity_);
}

PayloadPool::~PayloadPool() {
  for (const auto &[capacity, buffers] : idleByCapacity_)
    for (std::byte *buffer : buffers)
      std::free(buffer);
}

Payload PayloadPool::allocate(size_t bytes) {
  // Powers of two let messages whose size varies from step to step share buffers. Pages beyond the
  // message are never touched, so they cost no memory.
  const size_t capacity = bytes > kMaxIdleBytes ? llvm::alignTo(bytes, kPage)
                                                : std::bit_ceil(std::max(bytes, kCacheLine));
  std::byte *data = takeIdle(capacity);
  if (data == nullptr && capacity >= bytes)
    data = static_cast<std::byte *>(std::aligned_alloc(std::min(capacity, kPage), capacity));
  if (data == nullptr)
    throw failure("", "cannot allocate {} bytes for a message", bytes)
        .fix("use a smaller batch or more servers; `shardc explain` shows each role's memory");

  Payload payload;
  payload.pool_ = shared_from_this();
  payload.data_ = data;
  payload.size_ = bytes;
  payload.capacity_ = capacity;
  return payload;
}

std::byte *PayloadPool::takeIdle(size_t capacity) {
  const std::scoped_lock lock(mutex_);
  const auto found = idleByCapacity_.find(capacity);
  if (found == idleByCapacity_.end() || found->second.empty())
    return nullptr;
  std::byte *data = found->second.back();
  found->second.pop_back();
  idleBytes_ -= capacity;
  return data;
}

void PayloadPool::recycle(std::byte *data, size_t capacity) {
  const std::scoped_lock lock(mutex_);
  idleByCapacity_[capacity].push_back(data);
  idleBytes_ += capacity;
  // The largest go first: they tend to be one-off transfers, such as initial weights.
  while (idleBytes_ > kMaxIdleBytes) {
    auto &[largest, buffers] = *idleByCapacity_.rbegin();
    if (buffers.empty()) {
      idleByCapacity_.erase(std::prev(idleByCapacity_.end()));
      continue;
    }
    std::free(buffers.back());
    buffers.pop_back();
    idleBytes_ -= largest;
  }
}

} // namespace shardc::runtime
