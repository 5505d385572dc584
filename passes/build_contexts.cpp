#include "passes/needs.h"
#include "passes/passes.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::passes {

using namespace ir;

/// Names each section after what it carries, with ".blockN" where there are several.
static CommContext withNamedSections(CommContext context) {
  for (auto [index, section] : llvm::enumerate(context.sections))
    section.name = context.sections.size() == 1 ? context.name
                                                : fmt::format("{}.block{}", context.name, index);
  return context;
}

static CommContext contextFor(const Group &group, int tableId, Direction direction) {
  const bool isMerged = group.name != gradientName(group.parameters.front()) && !group.isSparse;
  const std::string valueName = isMerged ? "Dense@Param" : group.parameters.front();
  return withNamedSections({.name = direction == Direction::Send ? group.name : valueName,
                            .direction = direction,
                            .kind = group.isSparse ? ContextKind::Sparse : ContextKind::Dense,
                            .tableId = tableId,
                            .parameters = group.parameters,
                            .sections = group.sections});
}

static CommContext stepCounter(int servers, int tableId) {
  CommContext context{
      .name = kStepCounterName, .kind = ContextKind::StepCounter, .tableId = tableId};
  for (int server = 0; server < servers; ++server)
    context.sections.push_back({.server = server, .size = 1});
  return withNamedSections(context);
}

void buildContexts(Module &module) {
  if (module.cluster.servers == 0)
    return;
  if (module.groups.empty() || module.groups.front().sections.empty())
    throw lacks(module, "placed groups", "place");

  std::vector<CommContext> sends, receives;
  int tableId = 0;
  for (const Group &group : module.groups) {
    if (group.hasGradient)
      sends.push_back(contextFor(group, tableId, Direction::Send));
    receives.push_back(contextFor(group, tableId++, Direction::Receive));
  }
  sends.push_back(stepCounter(module.cluster.servers, tableId));
  module.contexts = std::move(sends);
  llvm::append_range(module.contexts, receives);
}

} // namespace shardc::passes
