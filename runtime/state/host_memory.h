#pragma once

#include <cstddef>
#include <memory>

namespace shardc::runtime {

/// Owns memory of the host or of a device.
using Allocation = std::shared_ptr<std::byte>;

/// Zeroed and page-aligned, on huge pages where the system allows: a table's rows are read at
/// random, so small pages would miss the TLB on nearly every row.
Allocation allocateHost(size_t bytes);

} // namespace shardc::runtime
