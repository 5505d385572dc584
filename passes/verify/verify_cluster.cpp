#include "ir/core/placement.h"
#include "ir/support/enum_names.h"
#include "passes/passes.h"
#include "passes/verify/cluster_checks.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::passes {

using namespace ir;

std::vector<OpView> opsOfRoles(const Module &plan) {
  std::vector<OpView> ops;
  for (const Program &program : plan.programs)
    if (program.role != Role::Model)
      for (const Op &op : program.ops)
        ops.push_back({.module = plan, .program = program, .op = op});
  return ops;
}

ValueSources::ValueSources(const Module &plan) : sharded_(shardedTablesOf(plan)) {
  for (const Program &program : plan.programs) {
    std::vector<Source> &sources = sources_[&program];
    sources.resize(program.values.size());
    for (const Op &op : program.ops)
      for (const auto [index, result] : llvm::enumerate(op.results))
        sources[result] = {.op = &op, .result = index};
  }
}

const Op *ValueSources::named(const Program &program, const Op *user, size_t operand,
                              OpName name) const {
  const Op *source = user == nullptr ? nullptr : of(program, user->operands[operand]).op;
  return source != nullptr && source->is(name) ? source : nullptr;
}

std::string describeInProgram(const OpView &op) {
  return fmt::format("{} in {}", op.describe(), op.program.name());
}

static void checkStartup(const Module &plan, Role role) {
  const Program *startup = plan.findProgram(role, phase::kStartup);
  const bool needsPeers = plan.cluster.mode != Mode::Local;
  if (startup == nullptr ||
      (needsPeers && llvm::none_of(startup->ops, [](const Op &op) { return op.is("wait_peers"); })))
    throw badInput(plan.file, "this is not a whole plan: it has no {}.startup{}", nameOf(role),
                   needsPeers ? " with a wait_peers" : "")
        .fix("make a plan from the job with `shardc transpile JOB -o PLAN`");
}

void verifyCluster(const Module &module) {
  if (module.device != DeviceKind::Cpu)
    throw badInput(module.file, "this plan is already lowered for {}, which is only for reading",
                   nameOf(module.device))
        .fix("give the job, or the plan from `shardc transpile`; either runs on any device");
  for (const Role role : {Role::Trainer, Role::Server})
    if (module.cluster.count(role) > 0)
      checkStartup(module, role);
  for (const OpView &op : opsOfRoles(module)) {
    if (module.cluster.count(op.program.role) == 0)
      throw planError(op, "would never run: the cluster has no {}", nameOf(op.program.role));
    const bool setsUp = op.op.def->isForStartup;
    if (setsUp != (op.program.phase == phase::kStartup))
      throw planError(op, "{} in a startup program", setsUp ? "belongs" : "cannot be");
  }
  checkStages(module);
  checkMessages(module);
  checkCollectives(module);
  checkExchanges(module);
  checkParameters(module);
}

} // namespace shardc::passes
