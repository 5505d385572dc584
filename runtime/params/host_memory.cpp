#include "runtime/params/host_memory.h"

#include "ir/support/error.h"
#include "ir/support/files.h"
#include "ir/support/system_limits.h"
#include "ir/support/text.h"

#include <sys/mman.h>

#include <bit>

namespace shardc::runtime {

static std::byte *checked(void *memory, size_t bytes) {
  if (memory == MAP_FAILED)
    throw failure("", "cannot allocate {}: {}", byteSize(static_cast<int64_t>(bytes)),
                  lastSystemError())
        .fix(outOfMemory().advice());
  ::madvise(memory, bytes, MADV_HUGEPAGE);
  return static_cast<std::byte *>(memory);
}

static std::byte *mapZeros(size_t bytes, int flags) {
  return checked(
      ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0),
      bytes);
}

Allocation allocateHost(size_t bytes) {
  bytes = std::max<size_t>(bytes, 1);
  return {mapZeros(bytes, 0), [bytes](std::byte *start) { ::munmap(start, bytes); }};
}

// No swap is reserved, or the untouched half of a large table could be refused.
GrowingMemory::GrowingMemory(size_t bytes)
    : capacity_(std::bit_ceil(bytes)), data_(mapZeros(capacity_, MAP_NORESERVE)) {}

GrowingMemory::~GrowingMemory() { ::munmap(data_, capacity_); }

void GrowingMemory::reserve(size_t bytes) {
  if (bytes <= capacity_)
    return;
  bytes = std::bit_ceil(bytes);
  data_ = checked(::mremap(data_, capacity_, bytes, MREMAP_MAYMOVE), bytes);
  capacity_ = bytes;
}

} // namespace shardc::runtime
