#pragma once

#include "passes/fit_memory.h"
#include "tools/driver/options.h"

/// What `auto` needs to know of the data and of this machine.
namespace shardc::tools {

struct PlanningOptions {
  /// Glob patterns that replace the job's training files.
  std::vector<std::string> train;
  DeviceOptions device;
  /// Set if each role compiles the job for itself: the roles that share this machine.
  std::optional<int> rolesHere;
  /// In place of counting. As for `idListsOf`.
  std::vector<int64_t> distinctIds;
};

struct Planned {
  ir::Module plan;
  /// In `auto`, unless the plan was compiled earlier.
  std::vector<passes::TableChoice> choices;
  passes::MemoryLimit limit;
};

/// Compiles a model that has its job and its cluster. Throws if it does not fit the memory.
Planned planTraining(ir::Module model, const ClusterOptions &cluster,
                     const PlanningOptions &options);

/// Throws if the options limit the memory, and a plan that was compiled earlier needs more.
Planned acceptPlan(ir::Module plan, const ClusterOptions &cluster);

} // namespace shardc::tools
