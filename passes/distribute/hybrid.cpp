#include "ir/core/op_def.h"
#include "passes/distribute/buckets.h"
#include "passes/distribute/cuts.h"

#include <llvm/ADT/STLExtras.h>

#include <utility>

namespace shardc::passes {

using namespace ir;

namespace {

using ValueMap = std::map<ValueId, ValueId>;

/// Trainers update the dense parameters and servers the tables, so both need the schedule and the
/// clip. This gives each a copy of those ops, of which the unused ones die later.
class TailForBoth {
public:
  TailForBoth(Builder &b, ValueMap onTrainer, ValueMap onServer)
      : b_(b), onTrainer_(std::move(onTrainer)), onServer_(std::move(onServer)) {}

  void add(const Op &op) {
    if (op.is("sum_squares")) {
      addNorm(op);
      return;
    }
    const bool updatesTables = op.def->effect == Effect::UpdatesParameters &&
                               llvm::any_of(op.operands, [&](ValueId id) { return isRows(id); });
    if (updatesTables || op.def->isRemovable())
      addForServer(op);
    if (!updatesTables)
      addForTrainer(op);
  }

private:
  bool isRows(ValueId value) const { return b_.typeOf(value).isRowSparse(); }

  static Values mapped(Values values, const ValueMap &map) {
    for (ValueId &value : values)
      if (const auto found = map.find(value); found != map.end())
        value = found->second;
    return values;
  }

  void addForTrainer(Op op) {
    op.operands = mapped(op.operands, onTrainer_);
    b_.program().ops.push_back(std::move(op));
  }

  void addForServer(const Op &op) {
    const Values copies = b_.addOp(op.name(), mapped(op.operands, onServer_), op.attributes);
    for (const auto [result, copy] : llvm::zip(op.results, copies)) {
      b_.rename(copy, b_.program().nameOf(result) + ".server");
      onServer_[result] = copy;
    }
  }

  /// Every trainer has all of the dense gradients' sum, so it counts once.
  void addNorm(const Op &squares) {
    Op ofDense = squares, ofRows = squares;
    std::erase_if(ofDense.operands, [&](ValueId value) { return isRows(value); });
    std::erase_if(ofRows.operands, [&](ValueId value) { return !isRows(value); });
    addForTrainer(ofDense);
    if (ofRows.operands.empty())
      return;
    addForServer(ofRows);
    const ValueId sum = squares.results.front();
    const std::string edge = fmt::format("{}.norm{}", b_.program().phase, norms_++);
    if (b_.module().cluster.servers > 1)
      onServer_[sum] = b_.add("sum_servers", {onServer_.at(sum)}, {{"edge", edge + ".rows"}});
    if (ofDense.operands.empty())
      return;
    onTrainer_[sum] = b_.add("add_servers_sum", {sum}, {{"edge", edge}});
    onServer_[sum] = b_.add("add_trainers_sum", {onServer_.at(sum)}, {{"edge", edge}});
  }

  Builder &b_;
  ValueMap onTrainer_, onServer_;
  int norms_ = 0;
};

} // namespace

void insertAllReduceAndPush(Module &module, Program &step) {
  Tail tail(module, step, /*takesClip=*/true);
  Builder b(module, step);
  Buckets buckets(b);
  const ValueMap onServer = addShipment(module, b, tail.gradients(), tail.counter());
  ValueMap onTrainer;
  buckets.addWaits(onTrainer);
  TailForBoth both(b, onTrainer, onServer);
  for (const Op &op : tail.ops())
    both.add(op);
}

} // namespace shardc::passes
