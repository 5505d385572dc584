#include "ir/core/builder.h"
#include "ir/core/op_def.h"
#include "ir/support/enum_names.h"
#include "passes/needs.h"
#include "passes/passes.h"

#include <llvm/ADT/STLExtras.h>

#include <set>
#include <utility>

namespace shardc::passes {

using namespace ir;

namespace {

class ShardingAnalysis {
public:
  ShardingAnalysis(const Module &module, Program &program, bool &hasWarned)
      : module_(module), program_(program), builder_(module, program), hasWarned_(hasWarned) {}

  void run() {
    for (const ValueId input : program_.inputs)
      program_.values[input].sharding = Sharding::PerExample;
    for (Op &op : std::exchange(program_.ops, {})) {
      if (addsUpTrainers() && needsParts(op))
        for (ValueId &operand : op.operands)
          operand = partOf(operand);
      if (module_.cluster.shares() > 1)
        check({.module = module_, .program = program_, .op = op}, shardingsSeenBy(op));
      program_.ops.push_back(std::move(op));
      mark(program_.ops.back());
    }
    for (Output &output : program_.outputs)
      if (addsUpTrainers() && output.name.starts_with(output::kLoss))
        output.value = partOf(output.value);
  }

private:
  bool addsUpTrainers() const {
    return module_.cluster.shares() > 1 && !module_.cluster.trainsApart();
  }

  /// The cut lies just behind the marked gradients, so whatever uses one sees its total.
  std::vector<Sharding> shardingsSeenBy(const Op &op) const {
    std::vector<Sharding> shardings;
    for (const ValueId operand : op.operands)
      shardings.push_back(gradients_.contains(operand) ? Sharding::Replicated
                                                       : program_.values[operand].sharding);
    return shardings;
  }

  void mark(const Op &op) {
    const std::vector<Sharding> operands = shardingsSeenBy(op);
    for (const ValueId result : op.results) {
      program_.values[result].sharding = shardingOf(program_.typeOf(result), operands);
      if (op.is("gradient"))
        gradients_.insert(result);
    }
  }

  /// Whether its result is added up over the trainers, which would count a replicated operand once
  /// for each of them.
  bool needsParts(const Op &op) const {
    return op.is("gradient") || (op.def->linearity == Linearity::Joint &&
                                 llvm::is_contained(shardingsSeenBy(op), Sharding::PartialSum));
  }

  ValueId addMarked(std::string_view name, Values operands, Attributes attributes = {}) {
    const ValueId result = builder_.add(name, std::move(operands), std::move(attributes));
    mark(program_.ops.back());
    return result;
  }

  /// This trainer's fraction of the global batch. The fractions add up to 1.
  ValueId share() {
    if (!share_) {
      const ValueId one = addMarked("constant", {}, {{"value", Literal::scalar(1)}});
      const ValueId ones = addMarked("broadcast", {one}, {{"shape", Shape{Dim::batch()}}});
      const ValueId rows = addMarked("reduce_sum", {ones}, {{"axes", Ints{0}}});
      share_ = addMarked("div", {rows, addMarked("batch_size", {})});
      builder_.rename(*share_, "share");
    }
    return *share_;
  }

  /// A replicated value as a partial sum; any other as it is.
  ValueId partOf(ValueId value) {
    if (program_.values[value].sharding != Sharding::Replicated)
      return value;
    const ValueId part = addMarked("mul", {value, share()});
    builder_.rename(part, program_.nameOf(value) + ".part");
    return part;
  }

  // Only sums drop the batch from a shape; any other op that does must say that it mixes examples.
  static Sharding shardingOf(const Type &type, llvm::ArrayRef<Sharding> operands) {
    if (type.isRowSparse())
      return Sharding::PartialSum;
    if (!isStatic(type.shape))
      return Sharding::PerExample;
    const bool isReplicated = llvm::count(operands, Sharding::Replicated) == std::ssize(operands);
    return isReplicated ? Sharding::Replicated : Sharding::PartialSum;
  }

  /// Whether applying the op to each trainer's part and adding up gives the op of the total.
  static bool commutesWithSum(const OpView &view, llvm::ArrayRef<Sharding> operands) {
    if (llvm::is_contained(operands, Sharding::PerExample) ||
        llvm::any_of(view.op.results, [&](ValueId result) {
          const Type &type = view.program.typeOf(result);
          return type.isDense() && !isStatic(type.shape);
        }))
      return false;
    const auto partial = llvm::count(operands, Sharding::PartialSum);
    switch (view.op.def->linearity) {
    case Linearity::Joint:
      return true; // partOf sees to its replicated operands.
    case Linearity::Each:
      return partial == 1;
    case Linearity::First:
      return partial == 1 && operands.front() == Sharding::PartialSum;
    case Linearity::None:
      break;
    }
    return false;
  }

  static bool mixesExamples(const OpView &view) {
    const auto pairsExamples = [&](ValueId result) {
      return !product(view.program.typeOf(result).shape);
    };
    return llvm::any_of(view.op.results, pairsExamples) ||
           (view.op.def->mixesExamples != nullptr && view.op.def->mixesExamples(view));
  }

  /// Why the op's result depends on how the batch is dealt, or empty.
  std::string problemWith(const OpView &view, llvm::ArrayRef<Sharding> operands) const {
    if (llvm::is_contained(operands, Sharding::PerExample) && mixesExamples(view))
      return "mixes the examples of a batch";
    const auto *partial = llvm::find(operands, Sharding::PartialSum);
    if (partial == operands.end() || commutesWithSum(view, operands))
      return "";
    return fmt::format("needs '{}', which is a sum over the whole batch",
                       program_.nameOf(view.op.operands[partial - operands.begin()]));
  }

  void check(const OpView &view, llvm::ArrayRef<Sharding> operands) {
    const std::string problem = problemWith(view, operands);
    if (problem.empty())
      return;
    if (addsUpTrainers())
      throw view
          .error("{}, so {} trainers would not get the answer of one", problem,
                 module_.cluster.trainers)
          .fix("train with one trainer, or change the model so that each example's output "
               "depends on that example alone");
    if (!std::exchange(hasWarned_, true))
      warn(view.place(), fmt::format("{} {}; in {} that batch is one trainer's share",
                                     view.describe(), problem, nameOf(module_.cluster.mode)));
  }

  const Module &module_;
  Program &program_;
  Builder builder_;
  bool &hasWarned_;
  std::set<ValueId> gradients_;
  std::optional<ValueId> share_;
};

} // namespace

void analyzeSharding(Module &module) {
  bool hasWarned = false;
  for (Program *program : unsplitPrograms(module))
    ShardingAnalysis(module, *program, hasWarned).run();
}

} // namespace shardc::passes
