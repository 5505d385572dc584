#pragma once

#include "runtime/net/buffer_source.h"
#include "runtime/net/shared_file.h"

#include <map>
#include <mutex>
#include <optional>
#include <vector>

namespace shardc::runtime {

inline constexpr size_t kSharedHeapBytes = size_t{512} << 20;
/// Larger messages tend to be one-off transfers, whose pages would never be used again.
inline constexpr size_t kMaxSharedMessageBytes = size_t{64} << 20;

/// Buffers in the first `kSharedHeapBytes` of a role's shared file, for its peers to read in place.
/// Each buffer has a reference count across processes, so releasing it needs no message.
/// Thread-safe.
class SharedHeap final : public BufferSource {
public:
  explicit SharedHeap(std::shared_ptr<SharedFile> file) : file_(std::move(file)) {}

  /// Empty if the message is too large, or too many are held.
  std::optional<Payload> allocate(size_t bytes);
  /// Holds the buffer for a peer, and gives its offset. Empty if the payload is not from here.
  std::optional<size_t> lend(const Payload &payload) const;
  /// Takes over a buffer that this heap's owner, a peer, has lent. Throws if the range cannot be a
  /// buffer.
  Payload borrow(size_t offset, size_t bytes);

  const SharedFile &file() const { return *file_; }

private:
  /// Nothing to do: the owner sees from the reference count that the buffer is free.
  void recycle(std::byte *, size_t) override {}

  std::shared_ptr<SharedFile> file_;
  std::mutex mutex_;
  std::map<size_t, std::vector<std::byte *>> buffersByCapacity_;
  size_t usedBytes_ = 0;
};

} // namespace shardc::runtime
