#include "ir/support/enum_names.h"
#include "passes/needs.h"
#include "passes/passes.h"
#include "passes/place/layout.h"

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

static CommContext contextFor(const Group &group, int tableId, Direction direction, Mode mode) {
  const CommContext context{.direction = direction,
                            .kind = group.isSparse ? ContextKind::Sparse : ContextKind::Dense,
                            .tableId = tableId,
                            .parameters = group.parameters,
                            .sections = group.sections};
  const bool isMerged = group.name != gradientName(group.parameters.front()) && !group.isSparse;
  const std::string values = isMerged ? "Dense@Param" : group.parameters.front();
  if (direction == Direction::Receive)
    return named(context, values);
  return mode == Mode::Geo ? named(context, values, /*isDelta=*/true) : named(context, group.name);
}

static CommContext stepCounter(const BuiltContext &built, int tableId) {
  CommContext context{.kind = ContextKind::StepCounter, .tableId = tableId};
  for (const auto [endpoint, size] : llvm::zip(built.splitEndpoints, built.sections))
    context.sections.push_back({.server = serverAt(endpoint), .size = size});
  return named(context, built.varName);
}

static void setWires(Module &module) {
  if (!module.job)
    return;
  const CommSpec &comm = module.job->comm;
  for (CommContext &context : module.contexts)
    if (context.kind != ContextKind::StepCounter)
      context.wire = context.direction == Direction::Send ? comm.pushType : comm.pullType;
}

static void warnOfUnusedWire(const Module &module) {
  if (!module.job)
    return;
  const CommSpec &comm = module.job->comm;
  if (comm.pushType != WireType::F32 || comm.pullType != WireType::F32)
    warn(comm.place, fmt::format("`push_dtype` and `pull_dtype` are for messages to and from "
                                 "servers, and in {} this job has none",
                                 nameOf(module.cluster.mode)));
}

void buildContexts(Module &module) {
  if (module.cluster.servers == 0) {
    warnOfUnusedWire(module);
    return;
  }
  // In hybrid, a model with no tables leaves the servers only the step counter.
  if (module.groups.empty() ? module.cluster.mode != Mode::Hybrid
                            : module.groups.front().sections.empty())
    throw lacks(module, "placed groups", "place");

  const BuiltContexts built = buildForGroups(module);
  const Mode mode = module.cluster.mode;
  std::vector<CommContext> sends, receives;
  // Numbered as the `theOne` builders do it, since `trainer-send` gives no unique ids.
  int tableId = 0;
  for (const Group &group : module.groups) {
    if (group.hasGradient)
      sends.push_back(contextFor(group, tableId, Direction::Send, mode));
    receives.push_back(contextFor(group, tableId++, Direction::Receive, mode));
  }
  sends.push_back(stepCounter(built.back(), tableId));
  llvm::append_range(sends, receives);
  module.contexts = std::move(sends);
  setWires(module);
}

} // namespace shardc::passes
