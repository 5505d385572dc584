#pragma once

#include "runtime/params/host_memory.h"

namespace shardc::runtime {

/// Host memory that a device uploads as it is. Any thread may fill it.
struct PinnedBatch {
  /// Of each value in it, for 16-byte loads.
  static constexpr size_t kAlignment = 16;

  Allocation memory;
  size_t capacity = 0, used = 0;
};

} // namespace shardc::runtime
