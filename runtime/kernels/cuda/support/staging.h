#pragma once

#include "runtime/kernels/cuda/support/gpu_memory.h"
#include "runtime/kernels/cuda/support/handles.h"

#include <cstdint>
#include <vector>

namespace shardc::runtime::cuda {

/// What the host writes at `host` arrives at `device` before the next kernels run.
struct Staged {
  std::byte *host;
  std::byte *device;
};

/// Pinned memory that is handed out in slices and taken back all at once.
class Staging {
public:
  enum class Use : uint8_t { Uploads, Downloads };

  /// Only slices for uploads have a place on the GPU too.
  Staging(GpuMemory &memory, Use use) : memory_(&memory), use_(use) {}

  /// Aligned for 16-byte loads.
  Staged take(size_t bytes);
  /// Makes the first `used` bytes of `host` a slice, until `clear`. Later slices follow it for as
  /// long as they fit in `capacity`, so that all travel in one copy.
  void startWith(const Allocation &host, size_t used, size_t capacity);
  /// The place on the GPU of an address in that memory. Null for any other address.
  std::byte *twinOf(const void *host) const;
  /// Starts to upload the new slices, in one copy once warm. False if there are none.
  bool send(const Stream &stream);
  /// The GPU must be done with every slice.
  void clear();

private:
  struct Chunk {
    Allocation host, device;
    size_t capacity = 0, used = 0, sent = 0;
  };

  void addChunk(size_t bytes);

  GpuMemory *memory_;
  Use use_;
  /// Its host memory is not ours, and its memory on the GPU has `lentBytes_`.
  Chunk lent_;
  size_t lentBytes_ = 0;
  std::vector<Chunk> chunks_;
};

} // namespace shardc::runtime::cuda
