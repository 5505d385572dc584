#pragma once

#include "runtime/net/buffer_source.h"

#include <array>
#include <bit>
#include <mutex>
#include <vector>

namespace shardc::runtime {

/// Reuses buffers, since a fresh one costs a page fault for every 4 KiB. Thread-safe.
class PayloadPool final : public BufferSource {
public:
  ~PayloadPool() override;

  Payload allocate(size_t bytes);

private:
  static constexpr size_t kMaxIdleBytes = size_t{256} << 20;

  static size_t capacityFor(size_t bytes);
  std::byte *takeIdle(size_t capacity);
  void recycle(std::byte *buffer, size_t bytes) override;

  std::mutex mutex_;
  /// By the logarithm of their capacity.
  std::array<std::vector<std::byte *>, std::bit_width(kMaxIdleBytes)> idle_;
  size_t idleBytes_ = 0;
};

} // namespace shardc::runtime
