#include "ir/support/enum_names.h"
#include "passes/needs.h"
#include "passes/passes.h"
#include "passes/place/context_builders.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::passes {

using namespace ir;

/// Names the context and its sections after what they carry. A plan serves every rank, so no name
/// has ".trainer_N": a message says who sent it.
static CommContext named(CommContext context, const std::string &carried, bool isDelta = false) {
  const auto marked = [&](const std::string &name) { return isDelta ? deltaName(name) : name; };
  context.name = marked(carried);
  for (auto [index, section] : llvm::enumerate(context.sections))
    section.name = marked(blockName(carried, index, context.sections.size()));
  return context;
}

static CommContext contextFor(const Module &module, const Group &group, int tableId,
                              Direction direction) {
  const CommSpec comm = module.job ? module.job->comm : CommSpec();
  const CommContext context{.direction = direction,
                            .kind = group.isSparse ? ContextKind::Sparse : ContextKind::Dense,
                            .tableId = tableId,
                            .parameters = group.parameters,
                            .sections = group.sections,
                            .wire = direction == Direction::Send ? comm.pushType : comm.pullType};
  const bool isMerged = group.name == kMergedDenseName || group.parameters.size() > 1;
  const std::string values = isMerged ? "Dense@Param" : group.parameters.front();
  if (direction == Direction::Receive)
    return named(context, values);
  return module.cluster.mode == Mode::Geo ? named(context, values, /*isDelta=*/true)
                                          : named(context, group.name);
}

static CommContext stepCounterContext(int servers, int tableId) {
  CommContext context{.kind = ContextKind::StepCounter, .tableId = tableId};
  for (int server = 0; server < servers; ++server)
    context.sections.push_back({.server = server, .size = 1});
  return named(context, kStepCounterName);
}

static void warnOfUnusedWire(const Module &module) {
  if (!module.job)
    return;
  const CommSpec &comm = module.job->comm;
  if (comm.pushType != WireType::F32 || comm.pullType != WireType::F32)
    warn(comm.place, fmt::format("`push_dtype` and `pull_dtype` are for messages to and from "
                                 "servers, and in {} this job has no parameter on any",
                                 nameOf(module.cluster.mode)));
}

void buildContexts(Module &module) {
  const auto isServed = [](const Group &group) { return group.placement == Placement::Servers; };
  if (llvm::none_of(module.groups, isServed))
    warnOfUnusedWire(module);
  if (module.cluster.servers == 0)
    return;
  if (module.groups.empty())
    throw lacks(module, "placed groups", "merge-pairs and place");

  std::vector<CommContext> sends, receives;
  // Numbered as the `theOne` builders do it, since `trainer-send` gives no unique ids.
  int tableId = 0;
  for (const Group &group : llvm::make_filter_range(module.groups, isServed)) {
    if (group.sections.empty())
      throw lacks(module, "placed groups", "place");
    if (group.hasGradient)
      sends.push_back(contextFor(module, group, tableId, Direction::Send));
    receives.push_back(contextFor(module, group, tableId++, Direction::Receive));
  }
  sends.push_back(stepCounterContext(module.cluster.servers, tableId));
  llvm::append_range(sends, receives);
  module.contexts = std::move(sends);
}

} // namespace shardc::passes
