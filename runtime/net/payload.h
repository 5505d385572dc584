#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <utility>

namespace shardc::runtime {

class BufferSource;

/// A message's bytes, aligned to at least 64. Their buffer is reused once all handles are dropped.
class Payload {
public:
  Payload() = default;
  Payload(Payload &&other) noexcept
      : source_(std::move(other.source_)), data_(std::exchange(other.data_, nullptr)),
        size_(std::exchange(other.size_, 0)) {}
  Payload &operator=(Payload &&other) noexcept;
  ~Payload() {
    if (source_)
      release();
  }

  /// Another handle, to send the same bytes to several peers. From then on nobody may write to
  /// them, not even a receiver.
  Payload share() const;

  std::byte *data() const { return data_; }
  size_t size() const { return size_; }
  std::string_view text() const { return {reinterpret_cast<const char *>(data_), size_}; }

private:
  friend class BufferSource;

  void release();

  std::shared_ptr<BufferSource> source_;
  std::byte *data_ = nullptr;
  size_t size_ = 0;
};

} // namespace shardc::runtime
