#pragma once

#include "runtime/net/buffer_source.h"

#include <map>
#include <mutex>
#include <vector>

namespace shardc::runtime {

/// Reuses buffers, since a fresh one costs a page fault for every 4 KiB. Thread-safe.
class PayloadPool final : public BufferSource {
public:
  ~PayloadPool() override;

  Payload allocate(size_t bytes);

private:
  std::byte *takeIdle(size_t capacity);
  void recycle(std::byte *buffer, size_t bytes) override;

  std::mutex mutex_;
  std::map<size_t, std::vector<std::byte *>> idleByCapacity_;
  size_t idleBytes_ = 0;
};

} // namespace shardc::runtime
