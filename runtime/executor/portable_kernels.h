#pragma once

#include "runtime/executor/kernel.h"

namespace shardc::runtime {

/// The ops that only point at memory or upload to it, and so are the same on every device.
const KernelTable<KernelSite> &portableKernels();

} // namespace shardc::runtime
