#include "ir/core/builder.h"
#include "ir/core/dataflow.h"
#include "ir/core/op_def.h"
#include "ir/core/placement.h"
#include "ir/support/enum_names.h"
#include "passes/needs.h"
#include "passes/passes.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::passes {

using namespace ir;

static bool holds(const Module &module, const ServedParameters &served, Role role,
                  const std::string &parameter) {
  const bool isServed = served.contains(parameter);
  return role == Role::Server ? isServed : !isServed || module.cluster.mode == Mode::Geo;
}

/// `Model` for an op that any role may compute for itself.
static Role roleOf(const Module &module, const ServedParameters &served, const Op &op,
                   const std::vector<const Op *> &definitions) {
  const auto userOf = [&](const std::string &parameter) {
    return holds(module, served, Role::Trainer, parameter) ? Role::Trainer : Role::Server;
  };
  if (op.def->effect == Effect::ReadsParameters)
    return userOf(op.get<std::string>("parameter"));
  if (op.def->effect == Effect::UpdatesParameters && !op.get<Strings>("parameters").empty())
    return userOf(op.get<Strings>("parameters").front());
  if (op.def->effect == Effect::Skips && definitions[op.operands.front()] != nullptr)
    return definitions[op.operands.front()]->def->role;
  return op.def->role;
}

static Program partFor(const Module &module, const Program &whole, Role role) {
  const ServedParameters served(module);
  Program part = whole;
  part.role = role;
  if (role == Role::Server)
    part.outputs.clear();
  std::vector<const Op *> definitions = definingOps(whole);
  keepNeeded(part, [&](const Op &op) {
    return !op.def->isRemovable() && roleOf(module, served, op, definitions) == role;
  });
  definitions = definingOps(part);
  for (const Op &op : part.ops)
    if (const Role owner = roleOf(module, served, op, definitions);
        owner != Role::Model && owner != role)
      throw OpView{.module = module, .program = part, .op = op}
          .error("runs on a {}, but a {} needs its result and nothing sends it", nameOf(owner),
                 nameOf(role))
          .fix("run insert-comm before split-roles");
  for (Value &value : part.values)
    value.sharding = Sharding::Unknown;
  return part;
}

/// Whether a trainer's op needs the links between all trainers.
static bool usesCollective(const Op &op) {
  if (op.def->role != Role::Trainer || op.def->transfers == nullptr)
    return op.def->isCollective;
  return std::ranges::count(op.def->transfers(op), Role::Trainer, &Transfer::peer) > 0;
}

static bool needsCollective(const Module &module) {
  return std::ranges::any_of(module.programs, [](const Program &program) {
    return std::ranges::any_of(program.ops, usesCollective);
  });
}

static Program startupFor(const Module &module, Role role) {
  const ServedParameters served(module);
  Strings held;
  for (const Parameter &parameter : module.parameters)
    if (holds(module, served, role, parameter.name))
      held.push_back(parameter.name);
  Program startup{.role = role, .phase = phase::kStartup};
  Builder b(module, startup);
  if (module.cluster.mode != Mode::Local)
    b.addOp("wait_peers", {});
  if (role == Role::Trainer && needsCollective(module))
    b.addOp("open_collective", {});
  if (!held.empty())
    b.addOp("initialize", {}, {{"parameters", held}});
  return startup;
}

void splitRoles(Module &module) {
  if (module.isPlan())
    return;
  const std::vector<Program *> wholes = unsplitPrograms(module);
  if (wholes.empty())
    throw lacks(module, "a program to split", "attach-loss");
  if (module.cluster.servers > 0 && module.contexts.empty())
    throw lacks(module, "contexts", "build-contexts and insert-comm");

  std::vector<Program> programs;
  std::ranges::copy_if(module.programs, std::back_inserter(programs), &Program::isImported);
  for (const Role role : {Role::Trainer, Role::Server}) {
    if (module.cluster.count(role) == 0)
      continue;
    programs.push_back(startupFor(module, role));
    for (const Program *whole : wholes)
      if (Program part = partFor(module, *whole, role); !part.ops.empty() || !part.outputs.empty())
        programs.push_back(std::move(part));
  }
  module.programs = std::move(programs);
}

} // namespace shardc::passes
