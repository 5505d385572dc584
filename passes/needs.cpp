#include "passes/needs.h"

#include "ir/core/devices.h"
#include "passes/analysis/embedding_tables.h"

namespace shardc::passes {

using namespace ir;

Error lacks(const Module &module, std::string_view what, std::string_view earlierPass) {
  return badInput(module.file, "this pass needs {}, which the module lacks", what)
      .fix(fmt::format("run {} before it, on a module that is not yet a plan", earlierPass));
}

void needPlan(const Module &module) {
  if (!module.isPlan())
    throw lacks(module, "the roles' programs", "split-roles");
}

void needCopies(const Module &module, const Program &program) {
  if (findMisplacedOperand(program))
    throw badInput(module.file, "this pass needs the copies between host and GPU, which {} lacks",
                   program.name())
        .fix("run insert-copies before it");
}

const Job &needJob(const Module &module) {
  if (!module.job)
    throw badInput(module.file, "this pass needs a job, and the file is only a model")
        .fix("give the job file in place of the model");
  return *module.job;
}

Program &needForward(Module &module) {
  Program *forward = module.findProgram(Role::Model, phase::kForward);
  if (forward == nullptr || module.isPlan())
    throw badInput(module.file, "this is {}, where a model is needed",
                   module.isPlan() ? "a plan" : "a module with no program model.forward")
        .fix("name the model as it was exported");
  return *forward;
}

Program &needStep(Module &module) {
  if (Program *step = module.findProgram(Role::Model, phase::kStep))
    return *step;
  throw lacks(module, "the program model.step", "bind-job and attach-loss");
}

void needDedupedIds(Module &module) {
  const std::set<std::string> tables = findEmbeddingTables(module);
  for (const std::string &name : parametersRead(needStep(module)))
    if (!name.empty() && tables.contains(name))
      throw lacks(module, fmt::format("a read of the distinct rows of '{}'", name), "dedup-ids");
}

std::vector<Program *> unsplitPrograms(Module &module) {
  std::vector<Program *> programs;
  for (Program &program : module.programs)
    if (program.role == Role::Model && !program.isImported())
      programs.push_back(&program);
  return programs;
}

std::map<std::string, ValueId> gradientsOf(const Program &program) {
  std::map<std::string, ValueId> gradients;
  for (const Op &op : program.ops)
    if (op.is("gradient"))
      gradients.emplace(op.get<std::string>("parameter"), op.results.front());
  return gradients;
}

} // namespace shardc::passes
