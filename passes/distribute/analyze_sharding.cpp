// Runs after derive-backward, and treats gradient ops like any others. So each collective in the
// forward pass gets its counterpart in the backward pass without a gradient rule of its own.
#include "ir/core/axes.h"
#include "ir/core/builder.h"
#include "ir/core/dataflow.h"
#include "ir/core/ragged.h"
#include "ir/support/enum_names.h"
#include "passes/distribute/sharding_rules.h"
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
  ShardingAnalysis(Module &module, Program &program, bool &hasWarned)
      : module_(module), program_(program), local_(program), definitions_(definingOps(local_)),
        builder_(module, program), hasWarned_(hasWarned) {}

  void run() {
    for (const ValueId input : program_.inputs)
      program_.values[input].sharding = Sharding::PerExample;
    program_.ops.clear();
    const bool isSplit = module_.cluster.localBatches() > 1;
    const bool addsUpTrainers = isSplit && !module_.cluster.isAsynchronous();
    for (const Op &op : local_.ops) {
      if (!addsUpTrainers)
        append(op);
      else if (mixesExamples(inLocal(op)))
        appendForWholeBatch(op);
      else
        appendForLocalBatch(op);
      if (isSplit && !addsUpTrainers)
        warnIfBatchWide(inLocal(op));
    }
    if (!addsUpTrainers)
      return;
    for (Output &output : program_.outputs) {
      output.value = ownOf(output.value);
      if (output.name.starts_with(output::kLoss))
        output.value = partOf(output.value);
    }
    if (!wholes_.empty())
      removeDeadCode(program_);
  }

private:
  /// The trainers' local sizes of a dimension that follows the examples.
  struct Shares {
    ValueId token = 0;
    /// The symbol for the sum of the sizes over the trainers.
    std::string whole;
  };

  OpView inLocal(const Op &op) const { return {.module = module_, .program = local_, .op = op}; }

  /// insert-comm sums each marked gradient, so every user of a gradient sees its total.
  Shardings shardingsSeenBy(const Op &op) const {
    Shardings shardings;
    for (const ValueId operand : op.operands)
      shardings.push_back(gradients_.contains(operand) ? Sharding::Replicated
                                                       : program_.values[operand].sharding);
    return shardings;
  }

  void mark(const Op &op) {
    const Shardings operands = shardingsSeenBy(op);
    for (const ValueId result : op.results) {
      program_.values[result].sharding = shardingOf(program_.typeOf(result), operands);
      if (op.is("gradient"))
        gradients_.insert(result);
    }
  }

  void append(const Op &op) {
    program_.ops.push_back(op);
    mark(op);
  }

  void warnIfBatchWide(const OpView &op) {
    const Shardings operands = shardingsSeenBy(op.op);
    const auto partial = llvm::find(operands, Sharding::PartialSum);
    std::string problem;
    if (mixesExamples(op))
      problem = "mixes the examples of a batch";
    else if (partial != operands.end() && !commutesWithSum(op, operands))
      problem = fmt::format("needs '{}', which is a sum over the whole batch",
                            local_.nameOf(op.op.operands[partial - operands.begin()]));
    if (!problem.empty() && !std::exchange(hasWarned_, true))
      warn(op.place(), fmt::format("{} {}; in {} that batch is a trainer's local batch, so such "
                                   "statistics are per trainer",
                                   op.describe(), problem, nameOf(module_.cluster.mode)));
  }

  void appendForLocalBatch(Op op) {
    for (ValueId &operand : op.operands)
      operand = ownOf(operand);
    // The last operand goes first, since `mul` and `div` can leave their first a partial sum.
    Shardings seen = shardingsSeenBy(op);
    for (size_t index = op.operands.size(); index-- > 0;)
      if (seen[index] == Sharding::PartialSum && !commutesWithSum(inLocal(op), seen)) {
        op.operands[index] = totalOf(op.operands[index]);
        seen[index] = Sharding::Replicated;
      }
    // A result that is added up over the trainers would count a replicated operand once for each.
    if (op.is("gradient") ||
        (op.def->linearity == Linearity::Joint && llvm::is_contained(seen, Sharding::PartialSum)))
      for (ValueId &operand : op.operands)
        operand = partOf(operand);
    append(op);
  }

  /// Has every trainer run the op just as `local` does, on all examples.
  void appendForWholeBatch(const Op &op) {
    if (!canRunOnWholeBatch(op))
      throw inLocal(op)
          .error("mixes the examples of a batch in a way that no all-gather serves, so {} trainers "
                 "would not get the answer of one",
                 module_.cluster.trainers)
          .fix("train with one trainer, or change the model so that each example's output "
               "depends on that example alone");
    repeatOnWholeBatch(op);
    onlyWhole_.insert(op.results.begin(), op.results.end());
  }

  bool canRunOnWholeBatch(const Op &op) const {
    for (const ValueId value : llvm::concat<const ValueId>(op.operands, op.results))
      for (const Dim &dim : local_.typeOf(value).shape)
        if (!dim.isStatic() && !followsExamples(local_, dim))
          return false;
    return op.def->effect == Effect::None;
  }

  void repeatOnWholeBatch(const Op &op) {
    Values operands;
    for (const ValueId operand : op.operands)
      operands.push_back(wholeOf(operand));
    Attributes attributes = op.attributes;
    for (Attribute &attribute : llvm::make_second_range(attributes))
      if (auto *shape = std::get_if<Shape>(&attribute))
        for (Dim &dim : *shape)
          if (!dim.isStatic())
            dim.symbol = sharesOf(dim.symbol).whole;
    builder_.origin = op.origin;
    const Values results = builder_.addOp(op.name(), operands, attributes);
    builder_.origin.clear();
    for (const auto [result, whole] : llvm::zip(op.results, results))
      wholes_[result] = derived(whole, Sharding::Replicated, result, ".whole");
  }

  /// Marks another form of the value, and names it after that.
  ValueId derived(ValueId form, Sharding sharding, ValueId value, const char *suffix) {
    builder_.rename(form, program_.nameOf(value) + suffix);
    program_.values[form].sharding = sharding;
    return form;
  }

  ValueId addMarked(OpName name, Values operands, Attributes attributes = {}) {
    const ValueId result = builder_.add(name, std::move(operands), std::move(attributes));
    mark(program_.ops.back());
    return result;
  }

  std::string edgeFor(std::string_view kind) {
    return fmt::format("{}.{}{}", program_.phase, kind, collectives_++);
  }

  ValueId onesOf(const Dim &size) {
    const ValueId one = addMarked("constant", {}, {{"value", Literal::scalar(1)}});
    return addMarked("broadcast", {one}, {{"shape", Shape{size}}});
  }

  /// This trainer's fraction of the global batch. The fractions add up to 1.
  ValueId batchFraction() {
    if (!batchFraction_) {
      const ValueId rows = addMarked("reduce_sum", {onesOf(Dim::batch())}, {{"axes", Ints{0}}});
      batchFraction_ = addMarked("div", {rows, addMarked("batch_size", {})});
      builder_.rename(*batchFraction_, "share");
    }
    return *batchFraction_;
  }

  /// A replicated value as a partial sum; any other as it is.
  ValueId partOf(ValueId value) {
    if (program_.values[value].sharding != Sharding::Replicated)
      return value;
    return derived(builder_.add("mul", {value, batchFraction()}), Sharding::PartialSum, value,
                   ".part");
  }

  /// A partial sum as a replicated value; any other as it is.
  ValueId totalOf(ValueId value) {
    if (program_.values[value].sharding != Sharding::PartialSum)
      return value;
    if (!totals_.contains(value))
      totals_[value] = derived(builder_.add("all_reduce", {value}, {{"edge", edgeFor("sum")}}),
                               Sharding::Replicated, value, ".total");
    return totals_.at(value);
  }

  const Shares &sharesOf(const std::string &symbol) {
    const auto [found, isNew] = shares_.try_emplace(symbol);
    Shares &shares = found->second;
    if (isNew) {
      const Dim own(1, symbol);
      shares.whole = module_.addSymbol(
          "G", std::min(module_.bound(own) * module_.cluster.trainers, kMaxElements));
      shares.token = builder_.add("count_shares", {onesOf(own)},
                                  {{"edge", edgeFor("shares")}, {"size", shares.whole}});
      builder_.rename(shares.token, symbol + ".shares");
    }
    return shares;
  }

  /// Adds an all_gather or an own_share, which both want the examples' axis first.
  ValueId alongExamples(ValueId value, size_t axis, OpName name, ValueId token,
                        Attributes attributes) {
    const ValueId examplesFirst = swapAxes(builder_, value, 0, axis);
    return swapAxes(builder_, builder_.add(name, {token, examplesFirst}, std::move(attributes)), 0,
                    axis);
  }

  static size_t firstVaryingAxis(const Shape &shape) {
    return llvm::find_if_not(shape, [](const Dim &dim) { return dim.isStatic(); }) - shape.begin();
  }

  /// A value of `local` as `local` has it.
  ValueId wholeOf(ValueId value) {
    if (wholes_.contains(value))
      return wholes_.at(value);
    const Shape &shape = local_.typeOf(value).shape;
    if (isStatic(shape))
      return totalOf(value);
    // These ops only move values. Their operand may have been gathered already, and is never
    // larger.
    if (const Op *op = definitions_[value];
        op != nullptr && op->isOneOf({"reshape", "broadcast", "transpose"})) {
      repeatOnWholeBatch(*op);
      return wholes_.at(value);
    }
    const size_t axis = firstVaryingAxis(shape);
    const Shares &shares = sharesOf(shape[axis].symbol);
    const ValueId whole = alongExamples(value, axis, "all_gather", shares.token,
                                        {{"edge", edgeFor("gather")}, {"size", shares.whole}});
    return wholes_[value] = derived(whole, Sharding::Replicated, value, ".whole");
  }

  /// A value of `local` with no other trainer's examples in it.
  ValueId ownOf(ValueId value) {
    if (!onlyWhole_.contains(value))
      return value;
    const Shape &shape = local_.typeOf(value).shape;
    if (isStatic(shape))
      return wholes_.at(value);
    if (!product(shape))
      throw inLocal(*definitions_[value])
          .error("gives an output with a value for each pair of examples, which {} trainers cannot "
                 "partition",
                 module_.cluster.trainers)
          .fix("train with one trainer, or reduce the output to a row for each example");
    if (!owns_.contains(value)) {
      const size_t axis = firstVaryingAxis(shape);
      const std::string &symbol = shape[axis].symbol;
      const ValueId own = alongExamples(wholes_.at(value), axis, "own_share",
                                        sharesOf(symbol).token, {{"size", symbol}});
      owns_[value] = derived(own, Sharding::PerExample, value, ".own");
    }
    return owns_.at(value);
  }

  Module &module_;
  Program &program_;
  /// The program as it was. Its values keep their numbers in `program_`.
  const Program local_;
  std::vector<const Op *> definitions_;
  Builder builder_;
  bool &hasWarned_;
  std::set<ValueId> gradients_;
  /// The results of ops that mix examples, which `program_` has only in other forms.
  std::set<ValueId> onlyWhole_;
  std::map<ValueId, ValueId> totals_, wholes_, owns_;
  std::map<std::string, Shares> shares_;
  std::optional<ValueId> batchFraction_;
  int collectives_ = 0;
};

} // namespace

void analyzeSharding(Module &module) {
  bool hasWarned = false;
  for (Program *program : unsplitPrograms(module))
    if (llvm::none_of(program->ops, [](const Op &op) { return op.def->isCollective; }))
      ShardingAnalysis(module, *program, hasWarned).run();
}

} // namespace shardc::passes
