#pragma once

#include "runtime/executor/kernel.h"

namespace shardc::runtime {

/// The ops that communicate. Their tensors are in host memory.
const KernelTable<KernelSite> &commKernels();

namespace comm {

Kernel pullStart(const KernelSite &site);
Kernel pullWait(const KernelSite &site);
Kernel servePull(const KernelSite &site);
Kernel push(const KernelSite &site);
Kernel mergePush(const KernelSite &site);

} // namespace comm

} // namespace shardc::runtime
