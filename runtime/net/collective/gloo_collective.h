#pragma once

#include "runtime/net/collective/collective.h"

#include <memory>

namespace shardc::runtime {

/// For values in host memory. Waits until all trainers have joined.
std::unique_ptr<Collective> openGloo(const CollectiveSetup &setup);

} // namespace shardc::runtime
