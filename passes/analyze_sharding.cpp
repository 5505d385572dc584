#include "ir/core/op_def.h"
#include "passes/needs.h"
#include "passes/passes.h"

#include <llvm/ADT/STLExtras.h>

namespace shardc::passes {

using namespace ir;

namespace {

class ShardingAnalysis {
public:
  ShardingAnalysis(const Module &module, Program &program)
      : module_(module), program_(program), isGradient_(program.values.size()) {}

  void run() {
    for (const ValueId input : program_.inputs)
      program_.values[input].sharding = Sharding::PerExample;
    for (const Op &op : program_.ops) {
      const OpView view{.module = module_, .program = program_, .op = op};
      const std::vector<Sharding> operands = shardingsSeenBy(op);
      if (module_.cluster.trainers > 1)
        check(view, operands);
      for (const ValueId result : op.results) {
        program_.values[result].sharding = shardingOf(program_.typeOf(result), operands);
        isGradient_[result] = op.is("gradient");
      }
    }
  }

private:
  /// The cut lies just behind the marked gradients, so whatever uses one sees its total.
  std::vector<Sharding> shardingsSeenBy(const Op &op) const {
    std::vector<Sharding> shardings;
    for (const ValueId operand : op.operands)
      shardings.push_back(isGradient_[operand] ? Sharding::Replicated
                                               : program_.values[operand].sharding);
    return shardings;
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
      return partial == std::ssize(operands);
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

  void check(const OpView &view, llvm::ArrayRef<Sharding> operands) const {
    const auto refuse = [&](const std::string &why) {
      return view
          .error("{}, so {} trainers would not get the answer of one", why,
                 module_.cluster.trainers)
          .fix("train with one trainer, or change the model so that each example's output "
               "depends on that example alone");
    };
    if (llvm::is_contained(operands, Sharding::PerExample) && mixesExamples(view))
      throw refuse("mixes the examples of a batch");
    if (const auto *partial = llvm::find(operands, Sharding::PartialSum);
        partial != operands.end() && !commutesWithSum(view, operands))
      throw refuse(fmt::format("needs '{}', which is a sum over the whole batch",
                               program_.nameOf(view.op.operands[partial - operands.begin()])));
    if (view.op.is("gradient") && operands.front() == Sharding::Replicated)
      throw refuse("comes from no example, and would be counted once for each trainer");
  }

  const Module &module_;
  Program &program_;
  std::vector<bool> isGradient_;
};

} // namespace

void analyzeSharding(Module &module) {
  for (Program *program : unsplitPrograms(module))
    ShardingAnalysis(module, *program).run();
}

} // namespace shardc::passes
