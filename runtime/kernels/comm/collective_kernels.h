#pragma once

#include "runtime/executor/kernel.h"

namespace shardc::runtime {

/// The ops that trainers run together. They leave their tensors in the device's memory.
const KernelTable<KernelSite> &collectiveKernels();

} // namespace shardc::runtime
