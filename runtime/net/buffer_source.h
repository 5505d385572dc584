#pragma once

#include "runtime/net/payload.h"

#include <atomic>
#include <cstdint>

namespace shardc::runtime {

/// Where payloads' buffers come from. Make it with std::make_shared: payloads keep it alive.
class BufferSource : public std::enable_shared_from_this<BufferSource> {
public:
  /// The room that each buffer needs before it, for the count of its holders.
  static constexpr size_t kHeadBytes = 64;

  BufferSource() = default;
  BufferSource(const BufferSource &) = delete;
  BufferSource &operator=(const BufferSource &) = delete;
  virtual ~BufferSource() = default;

protected:
  static std::atomic_ref<uint32_t> holdersOf(std::byte *buffer) {
    return std::atomic_ref(*reinterpret_cast<uint32_t *>(buffer - kHeadBytes));
  }
  /// For a holder that has been counted already.
  Payload handleOn(std::byte *buffer, size_t bytes);

private:
  friend class Payload;

  /// Its last holder has let go of it.
  virtual void recycle(std::byte *buffer, size_t bytes) = 0;
};

} // namespace shardc::runtime
