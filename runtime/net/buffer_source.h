#pragma once

#include "runtime/net/payload.h"

#include <atomic>
#include <cstdint>

namespace shardc::runtime {

/// An allocator of payload buffers. Create it with std::make_shared, since payloads keep it alive.
class BufferSource : public std::enable_shared_from_this<BufferSource> {
public:
  /// The room before each buffer for its reference count.
  static constexpr size_t kHeadBytes = 64;

  BufferSource() = default;
  BufferSource(const BufferSource &) = delete;
  BufferSource &operator=(const BufferSource &) = delete;
  virtual ~BufferSource() = default;

protected:
  static std::atomic_ref<uint32_t> holdersOf(std::byte *buffer) {
    return std::atomic_ref(*reinterpret_cast<uint32_t *>(buffer - kHeadBytes));
  }
  /// Makes a handle without raising the reference count.
  Payload handleOn(std::byte *buffer, size_t bytes);

private:
  friend class Payload;

  /// Called when the buffer's last handle is dropped.
  virtual void recycle(std::byte *buffer, size_t bytes) = 0;
};

} // namespace shardc::runtime
