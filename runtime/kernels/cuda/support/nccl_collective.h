#pragma once

#include "runtime/kernels/cuda/support/queue.h"
#include "runtime/net/collective/collective.h"

#include <memory>

namespace shardc::runtime::cuda {

/// For values on the GPU of `queue`, which outlives the result. Waits until all trainers have
/// joined.
std::unique_ptr<Collective> openNccl(const CollectiveSetup &setup, Queue &queue);

} // namespace shardc::runtime::cuda
