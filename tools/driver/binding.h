#pragma once

#include "ir/core/module.h"
#include "runtime/executor/thread_pool.h"
#include "runtime/net/peer.h"
#include "tools/driver/options.h"

namespace shardc::tools {

/// `sync` trainers that have one core each take turns with their server many times a second. The
/// system then often wakes two of them on one core, so each is bound to its own, and the server has
/// a thread on each. Any other cluster is left alone. The caller must be the role's own process.
void bindIfCoresAreFull(runtime::Peer self, const DeviceOptions &options, const ir::Module &plan,
                        runtime::ThreadPool &pool);

} // namespace shardc::tools
