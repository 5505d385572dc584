#include "passes/needs.h"
#include "passes/passes.h"

namespace shardc::passes {

using namespace ir;

void place(Module &module) {
  const int servers = module.cluster.servers;
  if (servers == 0)
    return;
  if (module.groups.empty())
    throw lacks(module, "groups of parameters", "merge-pairs");
  for (Group &group : module.groups) {
    int64_t units = 0;
    for (const std::string &name : group.parameters) {
      const Parameter &parameter = module.parameter(name);
      units += group.isSparse ? parameter.rows() : parameter.elements();
    }
    group.sections.clear();
    for (int server = 0; server < servers; ++server)
      group.sections.push_back(
          {.server = server, .size = units / servers + (server < units % servers ? 1 : 0)});
  }
}

} // namespace shardc::passes
