#include "passes/needs.h"
#include "passes/passes.h"
#include "passes/place/context_builders.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::passes {

using namespace ir;

/// The rows of an embedding table, or the elements of dense parameters.
static int64_t unitsIn(const Module &module, const Group &group) {
  int64_t units = 0;
  for (const std::string &name : group.parameters)
    units += group.isSparse ? module.parameter(name).rows() : module.parameter(name).elements();
  return units;
}

static bool isDenseOnServers(const Group &group) {
  return !group.isSparse && group.placement == Placement::Servers;
}

void place(Module &module) {
  const Cluster &cluster = module.cluster;
  if (cluster.servers == 0)
    return;
  if (module.groups.empty())
    throw lacks(module, "groups of parameters", "merge-pairs");
  if (cluster.layout != Layout::Merged && llvm::none_of(module.groups, isDenseOnServers))
    warn("--layout",
         "a layout partitions dense parameters, and in this plan the servers hold none");
  for (Group &group : module.groups) {
    if (group.placement != Placement::Servers || !group.sections.empty())
      continue;
    if (cluster.layout == Layout::Sliced && !group.isSparse && group.hasGradient)
      throw lacks(module, "the groups of the sliced layout", "merge-pairs");
    for (const int64_t size : splitEvenly(unitsIn(module, group), cluster.servers))
      group.sections.push_back({.server = static_cast<int>(group.sections.size()), .size = size});
  }
}

} // namespace shardc::passes
