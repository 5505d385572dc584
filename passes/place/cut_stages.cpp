#include "ir/core/builder.h"
#include "ir/core/dataflow.h"
#include "ir/core/op_def.h"
#include "ir/core/ragged.h"
#include "passes/analysis/model_graph.h"
#include "passes/needs.h"
#include "passes/passes.h"
#include "passes/place/stage_assignment.h"

#include <llvm/ADT/STLExtras.h>

#include <utility>

namespace shardc::passes {

using namespace ir;

namespace {

class StageCutter {
public:
  StageCutter(const Module &module, const StageAssignment &assignment, Program &program)
      : assignment_(assignment), program_(program), b_(module, program),
        isEverywhere_(valuesOnEveryRank(program)),
        stages_(program.values.size(), assignment.last()) {}

  void run() {
    const std::vector<int> stagesOfOps = placeOps();
    std::vector<Op> ops = std::exchange(program_.ops, {});
    for (auto [op, stage] : llvm::zip(ops, stagesOfOps)) {
      for (ValueId &operand : op.operands)
        operand = valueOn(stage, operand);
      program_.ops.push_back(std::move(op));
    }
    // Trainer 0 reports the loss and the metrics.
    const auto reporter = std::ranges::find(assignment_.stages, 0, &StageSpec::rank);
    for (Output &output : program_.outputs)
      if (output.name != output::kObjective)
        output.value =
            valueOn(static_cast<int>(reporter - assignment_.stages.begin()), output.value);
  }

private:
  std::optional<int> knownStageOf(const Op &op, const std::vector<const Op *> &sources) const {
    // A table never travels, and only its own rank knows how many of its rows a step reads.
    const Op *rows = op.operands.empty() ? nullptr : sources[op.operands.front()];
    const Op &reader = rows != nullptr && rows->is("read_rows") ? *rows : op;
    if (reader.def->effect == Effect::ReadsParameters || op.is("track"))
      return assignment_.stageOfParameter.at(reader.get<std::string>("parameter"));
    for (const ValueId result : op.results)
      if (const auto found = assignment_.stageOfValue.find(program_.nameOf(result));
          found != assignment_.stageOfValue.end())
        return found->second;
    return std::nullopt;
  }

  /// An op that the model lacks, such as the loss, goes to the first stage that needs it.
  std::vector<int> placeOps() {
    const std::vector<const Op *> sources = definingOps(program_);
    std::vector<int> placed(program_.ops.size());
    for (size_t index = placed.size(); index-- > 0;) {
      const Op &op = program_.ops[index];
      int firstUser = assignment_.last();
      for (const ValueId result : op.results)
        firstUser = std::min(firstUser, stages_[result]);
      const int stage = placed[index] = knownStageOf(op, sources).value_or(firstUser);
      for (const ValueId result : op.results)
        stages_[result] = stage;
      for (const ValueId operand : op.operands)
        stages_[operand] = std::min(stages_[operand], stage);
    }
    return placed;
  }

  /// All stages of a rank share one copy, so their gradients are added up before they cross back.
  ValueId valueOn(int stage, ValueId value) {
    const StageSpec &from = assignment_.stages[stages_[value]], &to = assignment_.stages[stage];
    if (isEverywhere_[value] || from.rank == to.rank)
      return value;
    const auto [copy, isNew] = copies_.try_emplace({value, to.rank});
    if (!isNew)
      return copy->second;
    for (const Dim &dim : program_.typeOf(value).shape)
      if (!dim.isStatic() && !followsExamples(program_, dim))
        throw badInput(to.place, "the stage '{}' needs '{}' of type {}, whose size only '{}' knows",
                       to.name, program_.nameOf(value), toString(program_.typeOf(value)), from.name)
            .fix("put the two stages on one rank, or cut at a later value");
    const std::string name = fmt::format("{}@{}", program_.nameOf(value), to.rank);
    copy->second = b_.add("cross", {value},
                          {{"edge", program_.phase + "." + name},
                           {"from", int64_t{from.rank}},
                           {"to", int64_t{to.rank}},
                           {"from_stage", from.name},
                           {"to_stage", to.name}});
    b_.rename(copy->second, name);
    return copy->second;
  }

  const StageAssignment &assignment_;
  Program &program_;
  Builder b_;
  std::vector<bool> isEverywhere_;
  /// The stage of each value that the program began with.
  std::vector<int> stages_;
  /// Each value's copy on another rank.
  std::map<std::pair<ValueId, int>, ValueId> copies_;
};

} // namespace

void cutStages(Module &module) {
  if (module.cluster.mode != Mode::Staged)
    return;
  const Program &step = needStep(module);
  if (llvm::any_of(step.ops, [](const Op &op) { return op.is("cross"); }))
    return;
  if (!gradientsOf(step).empty())
    throw badInput(module.file, "model.step already has its gradients, so it cannot be cut")
        .fix("run cut-stages before derive-backward");
  needDedupedIds(module);
  const StageAssignment assignment = assignStages(module);
  for (Program *program : unsplitPrograms(module))
    StageCutter(module, assignment, *program).run();
}

} // namespace shardc::passes
