#include "runtime/net/shared_heap.h"

#include "runtime/net/wire.h"

#include <algorithm>
#include <bit>

namespace shardc::runtime {

/// Bounds the search for a free buffer.
constexpr size_t kMostBuffersOfASize = 1024;

std::optional<Payload> SharedHeap::allocate(size_t bytes) {
  if (bytes > kMaxSharedMessageBytes)
    return std::nullopt;
  const size_t capacity = std::bit_ceil(std::max(bytes, kHeadBytes));
  const std::scoped_lock lock(mutex_);
  std::vector<std::byte *> &buffers = buffersByCapacity_[capacity];
  // Takes the first free buffer, so that the same few stay in the caches.
  auto found = std::ranges::find_if(buffers, [](std::byte *each) { return holdersOf(each) == 0; });
  if (found == buffers.end()) {
    if (buffers.size() == kMostBuffersOfASize ||
        usedBytes_ + kHeadBytes + capacity > kSharedHeapBytes)
      return std::nullopt;
    found = buffers.insert(found, file_->data() + usedBytes_ + kHeadBytes);
    usedBytes_ += kHeadBytes + capacity;
  }
  holdersOf(*found) = 1;
  return handleOn(*found, bytes);
}

std::optional<size_t> SharedHeap::lend(const Payload &payload) const {
  const size_t offset =
      reinterpret_cast<uintptr_t>(payload.data()) - reinterpret_cast<uintptr_t>(file_->data());
  if (offset >= kSharedHeapBytes)
    return std::nullopt;
  ++holdersOf(payload.data());
  return offset;
}

Payload SharedHeap::borrow(size_t offset, size_t bytes) {
  if (offset == 0 || offset % kHeadBytes != 0 || offset >= kSharedHeapBytes ||
      bytes > kSharedHeapBytes - offset)
    throw protocolError("a message lies outside its shared memory");
  return handleOn(file_->data() + offset, bytes);
}

} // namespace shardc::runtime
