#pragma once

#include <cstddef>
#include <memory>

namespace shardc::runtime {

/// Owns memory of the host or of a device.
using Allocation = std::shared_ptr<std::byte>;

/// Zeroed and page-aligned, on huge pages where the system allows: a table's rows are read at
/// random, so small pages would miss the TLB on nearly every row.
Allocation allocateHost(size_t bytes);

/// Like `allocateHost`'s memory, but it grows without a copy, and pages cost nothing until they are
/// touched.
class GrowingMemory {
public:
  explicit GrowingMemory(size_t bytes);
  GrowingMemory(const GrowingMemory &) = delete;
  GrowingMemory &operator=(const GrowingMemory &) = delete;
  ~GrowingMemory();

  std::byte *data() const { return data_; }
  /// May move `data()`.
  void reserve(size_t bytes);

private:
  size_t capacity_;
  std::byte *data_;
};

} // namespace shardc::runtime
