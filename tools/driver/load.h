#pragma once

#include "ir/core/module.h"
#include "tools/driver/options.h"
#include "tools/driver/planning.h"

#include <string>

/// From a file or a job to a module.
namespace shardc::tools {

/// A job file gives its model with the job attached. Any other file gives the module in it.
ir::Module loadAny(Source source);

/// The job and its model, which may come out of a plan.
ir::Module loadJob(Source source);

/// Compiles a job for the cluster, or verifies a plan and that the options agree with it.
/// A run that `resumes` goes on with a model that no new run may train.
Planned loadPlanned(Source source, const ClusterOptions &cluster, const PlanningOptions &planning,
                    bool resumes = false);
/// The same on this machine's CPU, for the plan alone.
ir::Module loadPlan(Source source, const ClusterOptions &cluster);

/// The file that the source is or came from. Empty for a job that was built in code.
std::string pathOf(const Source &source);
/// Whether the source leaves the size of the cluster open, as a job does and a plan does not.
bool isUncompiled(const Source &source);

/// Replaces a job's file patterns, unless `given` is empty. `given` is relative to the working
/// folder.
void overrideFiles(std::vector<std::string> &patterns, const std::vector<std::string> &given);

} // namespace shardc::tools
