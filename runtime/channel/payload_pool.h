#pragma once

#include "runtime/channel/payload.h"

#include <map>
#include <mutex>
#include <vector>

namespace shardc::runtime {

/// Reuses buffers, since a fresh one costs a page fault for every 4 KiB. Thread-safe. Make it with
/// std::make_shared: payloads keep it alive.
class PayloadPool : public std::enable_shared_from_this<PayloadPool> {
public:
  PayloadPool() = default;
  PayloadPool(const PayloadPool &) = delete;
  PayloadPool &operator=(const PayloadPool &) = delete;
  ~PayloadPool();

  Payload allocate(size_t bytes);

private:
  friend class Payload;

  std::byte *takeIdle(size_t capacity);
  void recycle(std::byte *data, size_t capacity);

  std::mutex mutex_;
  std::map<size_t, std::vector<std::byte *>> idleByCapacity_;
  size_t idleBytes_ = 0;
};

} // namespace shardc::runtime
