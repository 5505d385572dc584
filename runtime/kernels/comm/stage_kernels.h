#pragma once

#include "runtime/executor/kernel.h"

/// What the ranks of a staged model run, on values in the device's memory.
namespace shardc::runtime::comm {

Kernel sendToRank(const KernelSite &site);
Kernel receiveFromRank(const KernelSite &site);
Kernel sumRanks(const KernelSite &site);

} // namespace shardc::runtime::comm
