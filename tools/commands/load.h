#pragma once

#include "ir/core/module.h"
#include "tools/commands/commands.h"

#include <string>

/// From a file on the command line to a module.
namespace shardc::tools {

/// A job file gives its model with the job attached. Any other file gives the module in it.
ir::Module loadAny(const std::string &file);

/// The job and its model, from a job file or out of a plan.
ir::Module loadJob(const std::string &file);

/// Compiles a job for the cluster, or verifies a plan and that the flags agree with it.
ir::Module loadPlan(const std::string &file, const ClusterFlags &flags);

/// Gives the module the cluster that the flags describe. Without flags it keeps its own.
void applyCluster(ir::Module &module, const ClusterFlags &flags);

/// "sync, 3 trainers, 2 servers, merged layout"
std::string describeCluster(const ir::Cluster &cluster);

/// `--threads`, or else the cores shared out among the trainers.
int threadsFor(std::optional<int> flag, const ir::Cluster &cluster);

} // namespace shardc::tools
