#pragma once

#include "ir/core/module.h"
#include "tools/cli/commands.h"

#include <string>

/// From a file on the command line to a module.
namespace shardc::tools {

/// A job file gives its model with the job attached. Any other file gives the module in it.
ir::Module loadAny(const std::string &file);

/// The job and its model, from a job file or out of a plan.
ir::Module loadJob(const std::string &file);

/// Compiles a job for the cluster, or verifies a plan and that the flags agree with it.
/// A run that `resumes` goes on with a model that no new run may train.
ir::Module loadPlan(const std::string &file, const ClusterFlags &flags, bool resumes = false);

} // namespace shardc::tools
