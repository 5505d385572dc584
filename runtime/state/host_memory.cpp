#include "runtime/state/host_memory.h"

#include "ir/support/error.h"
#include "ir/support/files.h"
#include "ir/support/text.h"

#include <sys/mman.h>

namespace shardc::runtime {

Allocation allocateHost(size_t bytes) {
  bytes = std::max<size_t>(bytes, 1);
  void *memory = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED)
    throw failure("", "cannot allocate {}: {}", byteSize(static_cast<int64_t>(bytes)),
                  lastSystemError())
        .fix("use a smaller batch or more servers; `shardc explain` shows each role's memory");
  ::madvise(memory, bytes, MADV_HUGEPAGE);
  return {static_cast<std::byte *>(memory), [bytes](std::byte *start) { ::munmap(start, bytes); }};
}

} // namespace shardc::runtime
