#include "passes/place/stage_assignment.h"

#include "ir/core/dataflow.h"
#include "ir/core/op_def.h"
#include "ir/support/text.h"
#include "passes/analysis/model_graph.h"
#include "passes/needs.h"

#include <llvm/ADT/STLExtras.h>

#include <algorithm>

namespace shardc::passes {

using namespace ir;

static void checkStageRanks(const Job &job, int trainers) {
  if (job.stages.empty())
    throw badInput(job.path, "mode staged needs stages, and the job has no [[stage]]")
        .fix("add some, with the values that `shardc explain` lists as cut points");
  const StageSpec &top = *std::ranges::max_element(job.stages, {}, &StageSpec::rank);
  for (int rank = 0; rank < top.rank; ++rank)
    if (std::ranges::count(job.stages, rank, &StageSpec::rank) == 0)
      throw badInput(top.place, "the stage '{}' is on rank {}, but rank {} has no stage", top.name,
                     top.rank, rank)
          .fix("number the ranks from 0, with no gap");
  const std::string fix = fmt::format("give --trainers {}", top.rank + 1);
  if (top.rank >= trainers)
    throw badInput(top.place, "the stage '{}' is on rank {}, but the run has {}", top.name,
                   top.rank, counted(trainers, "trainer"))
        .fix(fix);
  if (top.rank + 1 < trainers)
    throw badInput(top.place,
                   "rank {} of {} trainers has no stage: the highest is '{}', on rank {}",
                   top.rank + 1, trainers, top.name, top.rank)
        .fix(fix + ", add a stage, or choose another --mode");
}

namespace {

/// Here a stage is its place in the job file.
class StageAssigner {
public:
  StageAssigner(const Module &module, const Job &job)
      : module_(module), specs_(job.stages), model_(stagedModel(module)),
        sources_(definingOps(model_)), isEverywhere_(valuesOnEveryRank(model_)),
        isNeeded_(neededOps(model_, [](const Op &) { return false; })), outputs_(specs_.size()) {}

  StageAssignment run() {
    for (int stage = 0; stage <= last(); ++stage)
      declareOutputs(stage);
    StageAssignment assignment;
    std::map<const Op *, int> owners;
    for (const int stage : inDependencyOrder()) {
      assignment.stages.push_back(specs_[stage]);
      for (const Op *op : reachOf(stage).ops)
        if (owners.try_emplace(op, stage).second)
          record(*op, assignment);
    }
    for (int stage = 0; stage < last(); ++stage)
      for (const ValueId output : outputs_[stage])
        checkIsReceived(stage, output, owners);
    for (const Parameter &parameter : module_.parameters)
      assignment.stageOfParameter.try_emplace(parameter.name, assignment.last());
    return assignment;
  }

private:
  struct Reach {
    std::vector<const Op *> ops;
    /// The stages at whose outputs it ends, each with one such value.
    std::map<int, ValueId> needs;
  };

  int last() const { return static_cast<int>(specs_.size()) - 1; }

  template <typename... Args>
  Error error(int stage, fmt::format_string<Args...> cause, Args &&...args) const {
    return badInput(specs_[stage].place, "the stage '{}' {}", specs_[stage].name,
                    fmt::format(cause, std::forward<Args>(args)...));
  }

  Error unreceived(int stage, const std::string &name) const {
    return error(stage, "would send '{}', which nobody receives: the loss does not depend on it",
                 name)
        .fix("remove it from `outputs`");
  }

  ValueId valueNamed(int stage, const std::string &name) const {
    if (const auto found = std::ranges::find(model_.values, name, &Value::name);
        found != model_.values.end())
      return static_cast<ValueId>(found - model_.values.begin());
    const Program *forward = module_.findProgram(Role::Model, phase::kForward);
    if (const Output *output = model_.findOutput(name))
      return output->value;
    if (forward != nullptr && (forward->findOutput(name) != nullptr ||
                               std::ranges::count(forward->values, name, &Value::name) > 0))
      throw unreceived(stage, name);
    throw error(stage, "names '{}', which is no value of {}", name, module_.file)
        .note("", "`shardc explain` lists the values at which this model can be cut")
        .fix(suggest(name, cutNamesOf(module_)));
  }

  void declareOutputs(int stage) {
    if (specs_[stage].outputs.empty() && stage != last())
      throw error(stage, "has no `outputs`, so it has nothing to compute")
          .fix("name the values that it makes; only the last stage takes what is left");
    for (const std::string &name : specs_[stage].outputs) {
      const ValueId value = valueNamed(stage, name);
      if (isEverywhere_[value])
        throw error(stage, "names '{}', which every rank {} for itself", name,
                    sources_[value] == nullptr ? "reads" : "computes")
            .fix("name one of the cut points that `shardc explain` lists");
      if (!isNeeded_[sources_[value] - model_.ops.data()])
        throw unreceived(stage, name);
      if (const int first = declarers_.try_emplace(sources_[value], stage).first->second;
          first != stage)
        throw error(stage, "names '{}', but the op that makes it belongs to the stage '{}'", name,
                    specs_[first].name)
            .note(specs_[first].place, "that stage is here")
            .fix("name it in one stage only; any later stage may use it");
      outputs_[stage].push_back(value);
    }
  }

  Reach reachOf(int stage) const {
    std::vector<bool> isWanted(model_.values.size());
    for (const ValueId output : outputs_[stage])
      isWanted[output] = true;
    if (stage == last())
      for (const Output &output : model_.outputs)
        isWanted[output.value] = true;
    Reach reach;
    for (const Op &op : llvm::reverse(model_.ops)) {
      const auto wanted = llvm::find_if(op.results, [&](ValueId id) { return isWanted[id]; });
      if (wanted == op.results.end() || isEverywhere_[*wanted])
        continue;
      if (const auto other = declarers_.find(&op);
          other != declarers_.end() && other->second != stage) {
        reach.needs.try_emplace(other->second, *wanted);
        continue;
      }
      reach.ops.push_back(&op);
      for (const ValueId operand : op.operands)
        isWanted[operand] = true;
    }
    return reach;
  }

  /// As near to the file's order as their needs allow.
  std::vector<int> inDependencyOrder() const {
    std::map<int, std::map<int, ValueId>> waiting;
    for (int stage = 0; stage <= last(); ++stage)
      waiting[stage] = reachOf(stage).needs;
    std::vector<int> order;
    while (!waiting.empty()) {
      const auto ready = llvm::find_if(waiting, [](const auto &it) { return it.second.empty(); });
      if (ready == waiting.end())
        throw cycleAmong(waiting);
      order.push_back(ready->first);
      waiting.erase(ready);
      for (auto &[stage, needs] : waiting)
        needs.erase(order.back());
    }
    return order;
  }

  Error cycleAmong(const std::map<int, std::map<int, ValueId>> &waiting) const {
    // Each waits for another, so a walk this long ends on a cycle.
    int start = waiting.begin()->first;
    for (size_t step = 0; step < waiting.size(); ++step)
      start = waiting.at(start).begin()->first;
    std::string cycle;
    bool hasLast = false;
    for (int stage = start; cycle.empty() || stage != start;) {
      const auto [next, value] = *waiting.at(stage).begin();
      cycle += fmt::format("{} '{}' from '{}'", cycle.empty() ? "it needs" : ", which needs",
                           model_.nameOf(value), specs_[next].name);
      hasLast |= next == last();
      stage = next;
    }
    return error(start, "is in a cycle: {}", cycle)
        .fix(fmt::format("make two stages of one that runs both before and after another; they may "
                         "share a rank{}",
                         hasLast ? ". The stage that is listed last also computes the loss" : ""));
  }

  void record(const Op &op, StageAssignment &assignment) const {
    for (const ValueId result : op.results)
      assignment.stageOfValue[model_.nameOf(result)] = assignment.last();
    if (op.def->effect == Effect::ReadsParameters)
      assignment.stageOfParameter.try_emplace(op.get<std::string>("parameter"), assignment.last());
  }

  void checkIsReceived(int stage, ValueId value, const std::map<const Op *, int> &owners) const {
    if (std::ranges::count(model_.outputs, value, &Output::value) > 0)
      return;
    for (const auto &[op, owner] : owners)
      if (owner != stage && llvm::is_contained(op->operands, value))
        return;
    throw error(stage, "would send '{}' to itself: no other stage uses it", model_.nameOf(value))
        .fix("remove it from `outputs`: a stage computes all that its other outputs need");
  }

  const Module &module_;
  const std::vector<StageSpec> &specs_;
  Program model_;
  std::vector<const Op *> sources_;
  std::vector<bool> isEverywhere_, isNeeded_;
  std::vector<Values> outputs_;
  /// The stage that names a result of the op.
  std::map<const Op *, int> declarers_;
};

} // namespace

StageAssignment assignStages(const Module &module) {
  const Job &job = needJob(module);
  checkStageRanks(job, module.cluster.trainers);
  return StageAssigner(module, job).run();
}

} // namespace shardc::passes
