#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

namespace shardc::runtime {

class PayloadPool;

/// A message's bytes, aligned to at least 64. They return to their pool when dropped.
class Payload {
public:
  Payload() = default;
  Payload(Payload &&other) noexcept;
  Payload &operator=(Payload &&other) noexcept;
  ~Payload();

  std::byte *data() const { return data_; }
  size_t size() const { return size_; }
  std::string_view text() const { return {reinterpret_cast<const char *>(data_), size_}; }

private:
  friend class PayloadPool;

  std::shared_ptr<PayloadPool> pool_;
  std::byte *data_ = nullptr;
  size_t size_ = 0, capacity_ = 0;
};

} // namespace shardc::runtime
