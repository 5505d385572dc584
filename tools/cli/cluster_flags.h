#pragma once

#include "ir/core/module.h"
#include "tools/cli/commands.h"

#include <string>

namespace shardc::tools {

/// Gives the module the cluster that the flags describe. Without flags it keeps its own.
void applyCluster(ir::Module &module, const ClusterFlags &flags);

/// "sync, 3 trainers, 2 servers, merged layout"
std::string describeCluster(const ir::Cluster &cluster);

} // namespace shardc::tools
