#pragma once

#include "ir/core/module.h"
#include "tools/driver/options.h"

#include <string>

namespace shardc::tools {

/// Gives the module the cluster that the options describe. Without options it keeps its own.
void applyCluster(ir::Module &module, const ClusterOptions &options);

/// "sync, 3 trainers, 2 servers, merged layout"
std::string describeCluster(const ir::Cluster &cluster);

} // namespace shardc::tools
