#include "passes/needs.h"
#include "passes/passes.h"
#include "passes/place/layout.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::passes {

using namespace ir;

/// `trainer-send` has chosen the blocks and their servers, but counts a dense block in rows.
static std::vector<Section> dealtSections(const BuiltContext &built, const Parameter &parameter) {
  const int64_t unitsPerRow = built.isSparse || parameter.shape.empty() ? 1 : parameter.width();
  std::vector<Section> sections;
  for (const auto [endpoint, rows] : llvm::zip(built.splitEndpoints, built.sections))
    sections.push_back({.server = serverAt(endpoint), .size = rows * unitsPerRow});
  return sections;
}

/// The `theOne` builders give only a whole size, and leave the cutting to whoever sends.
static std::vector<Section> evenSections(int64_t units, int servers) {
  std::vector<Section> sections;
  for (const int64_t size : cutEvenly(units, servers))
    sections.push_back({.server = static_cast<int>(sections.size()), .size = size});
  return sections;
}

void place(Module &module) {
  const int servers = module.cluster.servers;
  if (servers == 0)
    return;
  if (module.groups.empty() && module.cluster.mode != Mode::Hybrid)
    throw lacks(module, "groups of parameters", "merge-pairs");
  if (module.cluster.mode == Mode::Hybrid && module.cluster.layout != Layout::Merged)
    warn("--layout", "a layout cuts dense parameters, and in hybrid the servers hold none");
  const BuiltContexts contexts = buildForGroups(module);
  for (auto [group, built] : llvm::zip_first(module.groups, contexts)) {
    const Parameter &first = module.parameter(group.parameters.front());
    if (module.cluster.layout == Layout::Sliced)
      group.sections = dealtSections(built, first);
    else
      group.sections =
          evenSections(built.isSparse ? first.rows() : built.sections.front(), servers);
  }
}

} // namespace shardc::passes
