#include "ir/core/builder.h"
#include "ir/core/dataflow.h"
#include "ir/core/op_def.h"
#include "ir/ops/optimizer.h"
#include "ir/support/enum_names.h"
#include "passes/distribute/rank_order.h"
#include "passes/needs.h"
#include "passes/passes.h"

#include <llvm/ADT/STLExtras.h>

#include <utility>

namespace shardc::passes {

using namespace ir;

namespace {

/// One rank's ops of the whole program, in the same order. Since all ranks' sends and receives
/// follow that one order, the earliest that is still to come always finds both ends waiting.
class RankProjection {
public:
  RankProjection(const Module &module, Program whole, const std::vector<int> &ranks, int rank)
      : ranks_(ranks), rank_(rank), part_(std::move(whole)), b_(module, part_) {}

  Program run() && {
    part_.role = Role::Trainer;
    part_.rank = rank_;
    for (Op &op : std::exchange(part_.ops, {}))
      project(std::move(op));
    if (rank_ != 0)
      part_.outputs.clear();
    // All ranks parse the same columns, and so agree on which rows are bad.
    const size_t outputs = part_.outputs.size();
    for (const ValueId input : part_.inputs)
      part_.outputs.push_back({.value = input});
    removeDeadCode(part_);
    part_.outputs.resize(outputs);
    for (Value &value : part_.values)
      value.sharding = Sharding::Unknown;
    return std::move(part_);
  }

private:
  bool isHere(ValueId value) const { return ranks_[value] == kEveryRank || ranks_[value] == rank_; }
  bool areHere(llvm::ArrayRef<ValueId> values) const {
    return llvm::all_of(values, [&](ValueId value) { return isHere(value); });
  }

  void project(Op op) {
    if (op.is("cross"))
      addEndOf(op);
    else if (op.def->effect == Effect::UpdatesParameters)
      addOwnUpdates(std::move(op));
    else if (op.is("sum_squares") && !op.operands.empty() && ranks_[op.results[0]] == kEveryRank)
      addSumOverRanks(op);
    else if (areHere(op.operands) && areHere(op.results))
      part_.ops.push_back(std::move(op));
  }

  void addEndOf(const Op &cross) {
    const Attribute &edge = cross.attribute("edge");
    if (cross.get<int64_t>("from") == rank_)
      b_.addOp("send", cross.operands,
               {{"edge", edge},
                {"stage", cross.attribute("from_stage")},
                {"to", cross.attribute("to")}});
    if (cross.get<int64_t>("to") != rank_)
      return;
    const Type type = part_.typeOf(cross.results.front());
    b_.addOp("receive", {},
             {{"edge", edge},
              {"stage", cross.attribute("to_stage")},
              {"from", cross.attribute("from")},
              {"dtype", std::string(nameOf(type.dtype))},
              {"shape", type.shape}});
    part_.ops.back().results = cross.results;
  }

  void addOwnUpdates(Op update) {
    Values operands(update.operands.begin(), update.operands.begin() + kUpdateFirstGradient);
    Strings parameters;
    for (const auto [name, gradient] : llvm::zip(
             update.get<Strings>("parameters"), llvm::drop_begin(update.operands, operands.size())))
      if (isHere(gradient)) {
        parameters.push_back(name);
        operands.push_back(gradient);
      }
    if (parameters.empty())
      return;
    update.operands = std::move(operands);
    update.attributes["parameters"] = std::move(parameters);
    part_.ops.push_back(std::move(update));
  }

  /// The squares are summed in integers, so the norm has the bits that `local` gives it.
  void addSumOverRanks(const Op &squares) {
    Values own = squares.operands;
    std::erase_if(own, [&](ValueId gradient) { return !isHere(gradient); });
    const std::string edge = part_.phase + "." + part_.nameOf(squares.results.front());
    b_.addOp("sum_ranks", {b_.add("sum_squares", own)}, {{"edge", edge}});
    part_.ops.back().results = squares.results;
  }

  const std::vector<int> &ranks_;
  int rank_;
  Program part_;
  Builder b_;
};

} // namespace

static Program startupOfRank(const Module &module, const StageAssignment &assignment, int rank) {
  Strings held;
  for (const Parameter &parameter : module.parameters)
    if (assignment.rankHolding(parameter.name) == rank)
      held.push_back(parameter.name);
  Program startup{.role = Role::Trainer, .phase = phase::kStartup, .rank = rank};
  Builder b(module, startup);
  b.addOp("wait_peers", {});
  if (module.cluster.trainers > 1)
    b.addOp("open_collective", {});
  if (!held.empty())
    b.addOp("initialize", {}, {{"parameters", held}});
  return startup;
}

void splitStages(Module &module) {
  if (module.cluster.mode != Mode::Staged || module.isPlan())
    return;
  const std::vector<Program *> wholes = unsplitPrograms(module);
  if (wholes.empty())
    throw lacks(module, "a program to split", "attach-loss");
  const StageAssignment assignment = assignStages(module);
  std::vector<std::vector<int>> ranks;
  for (Program *whole : wholes) {
    orderForOverlap(*whole, ranks.emplace_back(ranksOfValues(module, *whole, assignment)));
    for (const Output &output : whole->outputs)
      if (ranks.back()[output.value] > 0)
        throw lacks(module, fmt::format("the output '{}' on rank 0", output.name), "cut-stages");
  }

  std::vector<Program> programs;
  std::ranges::copy_if(module.programs, std::back_inserter(programs), &Program::isImported);
  for (int rank = 0; rank < module.cluster.trainers; ++rank) {
    programs.push_back(startupOfRank(module, assignment, rank));
    for (const auto [whole, ranksInWhole] : llvm::zip(wholes, ranks))
      programs.push_back(RankProjection(module, *whole, ranksInWhole, rank).run());
  }
  module.programs = std::move(programs);
}

} // namespace shardc::passes
