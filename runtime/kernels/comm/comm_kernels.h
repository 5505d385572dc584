#pragma once

#include "runtime/executor/kernel.h"

namespace shardc::runtime {

/// The ops that set up links, or exchange messages with servers. Their tensors are in host memory.
const KernelTable<KernelSite> &commKernels();
/// The ops that trainers run together. They leave their tensors in the device's memory.
const KernelTable<KernelSite> &collectiveKernels();
/// The ops that carry the ids, rows and gradients of sharded tables.
const KernelTable<KernelSite> &exchangeKernels();
/// From those three tables. Empty if the op is in none.
Kernel makeCommKernel(const KernelSite &site);

/// Throws if the plan opens none.
Collective &collectiveOf(const KernelSite &site);

namespace comm {

Kernel pullStart(const KernelSite &site);
Kernel pullWait(const KernelSite &site);
Kernel servePull(const KernelSite &site);
Kernel push(const KernelSite &site);
Kernel mergePush(const KernelSite &site);
Kernel serveNextPull(const KernelSite &site);
Kernel pushQueued(const KernelSite &site);
Kernel flushPushes(const KernelSite &site);
Kernel takePush(const KernelSite &site);
Kernel serveChanges(const KernelSite &site);
Kernel awaitChanges(const KernelSite &site);
Kernel fetchRows(const KernelSite &site);
Kernel serveRows(const KernelSite &site);
Kernel returnRows(const KernelSite &site);
Kernel mixState(const KernelSite &site);

} // namespace comm

} // namespace shardc::runtime
